// Gets the caller's tensors to and from the GPUs, wherever the caller keeps them.

#ifndef INGOT_RUNTIME_CUDA_STAGING_H
#define INGOT_RUNTIME_CUDA_STAGING_H

#include "runtime/cuda/Queue.h"

namespace ingot::runtime {

/// The way of one input or output. Kernels use aligned memory of their own GPU where it is. Any
/// other goes through a mirror on the GPU, and pageable memory through a pinned buffer before that.
struct Route {
  /// Finds the way for the caller's `data`, and replaces it by the address that the steps use.
  ingot_status choose(const GpuModel &model, void *&data);
  /// Starts the copy of an input.
  ingot_status bringIn();
  /// Starts the copy of an output, and once the queue has been waited for, finishes it.
  ingot_status sendOut();
  void deliver();

  const abi::Tensor *tensor = nullptr;
  bool isInput = false;
  /// Null for a tensor on a CPU.
  Queue *queue = nullptr;
  char *mirror = nullptr, *pinned = nullptr;
  /// The caller's memory, if this run does not use it directly.
  void *outside = nullptr;
  bool isPageable = false;
  /// Of the tensor in this run.
  int64_t bytes = 0;
};

} // namespace ingot::runtime

#endif
