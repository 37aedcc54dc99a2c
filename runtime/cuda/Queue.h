// What a context holds on one GPU: its memory, and the stream that its steps go to.

#ifndef INGOT_RUNTIME_CUDA_QUEUE_H
#define INGOT_RUNTIME_CUDA_QUEUE_H

#include "runtime/cuda/Gpu.h"
#include "runtime/cuda/Library.h"

namespace ingot::runtime {

/// With what the tables before version 5 imply for it.
abi::GpuWork workOf(const ingot_program &program, int64_t step);
/// A kernel's launch is a list of words: the number of its blocks, and then its arguments.
int64_t countLaunchWords(const ingot_program &program, int64_t step);

/// Generated kernels in a row on one GPU, which are replayed as one CUDA graph.
struct Sequence {
  /// The step after the last; 0 if no sequence begins at this step.
  int64_t end = 0;
  /// The launches of all its steps, when it last ran.
  Array<int64_t> words;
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

  const ingot_program &program() const { return *model->model->program; }
  CUstream stream() const { return queued; }
  /// Kernels get the first of these, and libraries the second, which follows it.
  char *counters() const { return memory; }
  char *workspace() const { return memory + abi::counterBytes; }

  ingot_status copy(void *target, const void *source, size_t bytes);
  ingot_status write(void *target, int64_t number);
  ingot_status wait();
  /// For the work that the caller queued before the run.
  ingot_status waitForCaller();
  /// Whether the caller is recording its stream in a CUDA graph.
  bool isBeingRecorded() const;
  /// Launches kernels one by one. `words` are those of all their launches.
  ingot_status launch(int64_t first, int64_t end, int64_t *words);
  ingot_status replay(int64_t first, Sequence &sequence);
  void forget(Sequence &sequence);
  /// With null `operands` it only has the library prepare the call.
  ingot_status call(int64_t step, const abi::LibraryCall &shape, void *const *operands);

  const Gpu *gpu = nullptr;
  char *arena = nullptr, *extra = nullptr;
  bool isCallers = false;

private:
  ingot_status allocate(int64_t number, size_t extraBytes);
  ingot_status startLibraries(int64_t number);
  void *&callsOf(const GpuLibrary &library) { return &library == &blasLibrary ? blas : dnn; }
  /// Calls `use` with the launch of each step that has blocks, until one fails.
  template <typename Use>
  CUresult forLaunches(int64_t first, int64_t end, int64_t *words, Use use);
  ingot_status buildGraph(int64_t first, Sequence &sequence);

  const GpuModel *model = nullptr;
  CUstream queued = nullptr;
  /// One allocation: the counters and the workspace if it needs one, the arena, and the extra
  /// bytes.
  char *memory = nullptr;
  /// What each library has prepared; null unless a step calls it.
  void *blas = nullptr, *dnn = nullptr;
  Array<void *> parameters;
};

} // namespace ingot::runtime

#endif
