#ifndef INGOT_RUNTIME_CONTEXT_H
#define INGOT_RUNTIME_CONTEXT_H

#include "runtime/Model.h"
#include "runtime/Support.h"

#include <atomic>

struct ingot_context {
  ingot_context() = default;
  ingot_context(const ingot_context &) = delete;
  ingot_context &operator=(const ingot_context &) = delete;
  ~ingot_context();
  ingot_status initialize(const ingot_model *loaded, const ingot_context_options *given);

  const ingot_program &program() const { return *model->program; }
  /// The caller's inputs, then outputs, for the next `run`.
  void **tensors() const { return &bases[ingot::abi::FirstTensor]; }
  ingot_status run(const ingot_run_options *given);

private:
  /// The units of a kernel that are first offered to one thread.
  struct alignas(ingot::runtime::cacheLine) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  ingot_status checkTensors(ingot_pass pass);
  ingot_status runSteps(int64_t begin, int64_t end, double *seconds);
  ingot_status runStep(int64_t number);
  void launch(const ingot::abi::Step &step);

  const ingot_model *model = nullptr;
  ingot_pool *pool = nullptr;
  ingot::runtime::BridgeContext *library = nullptr;
  ingot::runtime::GpuContext *gpus = nullptr;
  ingot::runtime::Array<char> ownArena, scratch;
  /// Indexed by `abi::Base`.
  ingot::runtime::Array<void *> bases;
  ingot::runtime::Array<void *> operands;
  ingot::runtime::Array<Share> shares;
  uint64_t seed = 0;
  bool holdsForwardPass = false;
};

#endif
