#ifndef INGOT_RUNTIME_CORE_MODEL_H
#define INGOT_RUNTIME_CORE_MODEL_H

#include "runtime/core/Bridge.h"

struct ingot_model {
  ingot_model() = default;
  ingot_model(const ingot_model &) = delete;
  ingot_model &operator=(const ingot_model &) = delete;
  ~ingot_model();
  ingot_status initialize(const ingot_program *compiled, const ingot_load_options *given);

  const ingot_program *program = nullptr;
  /// The mapped weights file, or its copy in the library.
  char *weights = nullptr;
  int threads = 1;
  /// Null if no step needs more than one thread.
  ingot_pool *pool = nullptr;
  ingot::runtime::BridgeModel *library = nullptr;
  ingot::runtime::GpuModel *gpus = nullptr;

private:
  ingot_status mapWeights(const char *directory);

  bool isMapped = false;
  ingot_pool *ownPool = nullptr;
};

#endif
