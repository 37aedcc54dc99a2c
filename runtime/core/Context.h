#ifndef INGOT_RUNTIME_CORE_CONTEXT_H
#define INGOT_RUNTIME_CORE_CONTEXT_H

#include "runtime/base/Support.h"
#include "runtime/core/Model.h"
#include "runtime/core/Variants.h"

#include <atomic>

struct ingot_context {
  ingot_context() = default;
  ingot_context(const ingot_context &) = delete;
  ingot_context &operator=(const ingot_context &) = delete;
  ~ingot_context();
  ingot_status initialize(const ingot_model *loaded, const ingot_context_options *wanted);

  const ingot_program &program() const { return *model->program; }
  /// The caller's inputs, then outputs, for the next `run`.
  void **tensors() const { return given.begin(); }
  /// Room for the shapes of the inputs, for callers that have them in another form.
  ingot_shape *inputShapes() const { return shapes.begin(); }
  /// The code that `run` will take, and its sizes.
  ingot_status select(const ingot_run_options &options, const ingot_state *state,
                      ingot::runtime::Selection &selection) const;
  ingot_status run(const ingot_run_options &options, const ingot::runtime::Selection &selection,
                   ingot_state *state);
  ingot_status describeOutput(size_t output, ingot_shape &shape) const;
  int rankCount() const { return ranks ? ranks->count : 1; }

private:
  /// The units of a kernel that are first offered to one thread.
  struct alignas(ingot::runtime::cacheLine) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  ingot_status checkTensors(ingot_pass pass, const ingot::runtime::Selection &selection,
                            const ingot_state *state);
  ingot_status runInParts(const ingot::runtime::Selection &batch, const ingot_run_options &options);
  ingot_status runPadded(const ingot::runtime::Selection &batch, const ingot_run_options &options);
  /// On the tensors from `firstSample` of the batch on.
  void pointAt(const ingot::runtime::Selection &part, int64_t firstSample);
  /// In the arena, where kernels read it. Null before version 5.
  int64_t *sizeTable() const;
  void fillSizeTable(const ingot::runtime::Selection &selection);
  ingot_status runSteps(const ingot::abi::Variant &variant, const ingot_run_options &options);
  ingot_status readCheck(const ingot::abi::Variant &variant) const;
  /// Moves `next` from this step to the one that follows it.
  ingot_status runStep(const ingot::abi::Variant &variant, int64_t &next,
                       const ingot::abi::StepExtension &extension);
  ingot_status turnLoop(bool begins, const ingot::abi::Control &control, int64_t &next);
  ingot_status exchange(ingot::abi::Exchange kind, int64_t bytes);
  ingot_status finishSum();
  void launch(ingot::abi::Kernel kernel, int64_t units, int64_t grain);

  const ingot_model *model = nullptr;
  ingot_pool *pool = nullptr;
  ingot_ranks *ranks = nullptr;
  bool isSumming = false;
  ingot::runtime::BridgeContext *library = nullptr;
  ingot::runtime::GpuContext *gpus = nullptr;
  ingot::runtime::Array<char> ownArena, scratch, padding;
  /// Indexed by `abi::Base`.
  ingot::runtime::Array<void *> bases;
  ingot::runtime::Array<void *> given, operands;
  ingot::runtime::Array<ingot_shape> shapes;
  ingot::runtime::Array<Share> shares;
  uint64_t seed = 0;
  /// What the latest call ran, if that was a forward pass.
  ingot::runtime::Choice forwarded;
  /// What it ran, if it succeeded.
  ingot::runtime::Choice finished;
  ingot::runtime::Array<int64_t> finishedSizes;
};

#endif
