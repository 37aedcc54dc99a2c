// What a context holds on one GPU: its memory, and the stream that its steps go to.

#ifndef INGOT_RUNTIME_CUDA_QUEUE_H
#define INGOT_RUNTIME_CUDA_QUEUE_H

#include "runtime/cuda/Gpu.h"

namespace ingot::runtime {

/// Kernels in a row on one GPU, which are replayed as one CUDA graph.
struct Sequence {
  /// The step after the last; 0 if no sequence begins at this step.
  int64_t end = 0;
  /// Those of all its steps' operands, when it last ran.
  Array<void *> addresses;
  bool hasRun = false;
  CUgraphExec graph = nullptr;
};

class Queue {
public:
  Queue() = default;
  Queue(const Queue &) = delete;
  Queue &operator=(const Queue &) = delete;
  ~Queue();
  /// `given` is the caller's stream, or null. `extraBytes` follow the arena.
  ingot_status initialize(const GpuModel &loaded, int64_t number, CUstream given,
                          size_t extraBytes);

  ingot_status copy(void *target, const void *source, size_t bytes);
  ingot_status wait();
  /// Launches steps one by one. `addresses` are those of all their operands.
  ingot_status launch(int64_t first, int64_t end, void **addresses);
  ingot_status replay(int64_t first, Sequence &sequence);
  void forget(Sequence &sequence);

  const Gpu *gpu = nullptr;
  char *arena = nullptr, *extra = nullptr;
  bool isCallers = false;

private:
  ingot_status launchOn(CUstream target, int64_t first, int64_t end, void **addresses);
  ingot_status capture(int64_t first, Sequence &sequence);

  const GpuModel *model = nullptr;
  /// Capture has a stream of its own, since the caller's may be the legacy one, which has none.
  CUstream stream = nullptr, captureStream = nullptr;
  /// One allocation: cuBLAS's workspace, the arena, and the extra bytes.
  char *memory = nullptr;
  cublasContext *blasHandle = nullptr;
  Array<void *> parameters;
};

} // namespace ingot::runtime

#endif
