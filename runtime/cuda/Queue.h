// What a context holds on one GPU: its memory, and the stream that its steps go to.

#ifndef INGOT_RUNTIME_CUDA_QUEUE_H
#define INGOT_RUNTIME_CUDA_QUEUE_H

#include "runtime/cuda/Gpu.h"

namespace ingot::runtime {

/// Generated kernels in a row on one GPU, which are replayed as one CUDA graph; or one call of
/// cuBLAS.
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
  /// For the work that the caller queued before the run.
  ingot_status waitForCaller();
  /// Whether the caller is recording its stream in a CUDA graph.
  bool isBeingRecorded() const;
  /// Launches steps one by one. `addresses` are those of all their operands.
  ingot_status launch(int64_t first, int64_t end, void **addresses);
  ingot_status replay(int64_t first, Sequence &sequence);
  void forget(Sequence &sequence);

  const Gpu *gpu = nullptr;
  char *arena = nullptr, *extra = nullptr;
  bool isCallers = false;

private:
  void **describeArguments(const abi::Step &step, void **addresses);
  ingot_status buildGraph(int64_t first, Sequence &sequence);

  const GpuModel *model = nullptr;
  CUstream stream = nullptr;
  /// One allocation: cuBLAS's workspace, the arena, and the extra bytes.
  char *memory = nullptr;
  cublasContext *blasHandle = nullptr;
  Array<void *> parameters;
};

} // namespace ingot::runtime

#endif
