#include "runtime/cuda/Queue.h"

#include "runtime/core/Program.h"

#include <cinttypes>

namespace ingot::runtime {

ingot_status Queue::initialize(const GpuModel &loaded, int64_t number, CUstream given,
                               size_t extraBytes) {
  model = &loaded;
  gpu = &loaded.gpus[number];
  const ingot_program &program = *loaded.model->program;
  const Driver &driver = loaded.driver;
  if (!parameters.allocate(mostOperandsOf(program)))
    return outOfMemory();

  Gpu::Current current(*gpu);
  if (CUcontext owner = nullptr;
      given && (driver.cuStreamGetCtx(given, &owner) != CUDA_SUCCESS || owner != gpu->context))
    return fail(INGOT_ERROR_ARGUMENT,
                "the stream for cuda:%" PRId64 " is not of its primary context",
                gpu->description->ordinal);
  isCallers = given;
  stream = given;
  // A blocking stream runs after the caller's earlier work on the default stream.
  CUresult result = given ? CUDA_SUCCESS : driver.cuStreamCreate(&stream, CU_STREAM_DEFAULT);
  if (result == CUDA_SUCCESS)
    result = driver.cuStreamCreate(&captureStream, CU_STREAM_NON_BLOCKING);
  if (ingot_status status = gpu->check(result, "make a stream"))
    return status;

  size_t workspaceBytes = usesBlas(program, number) ? Blas::workspaceBytes : 0;
  size_t arenaBytes = gpu->description->arenaBytes;
  if (ingot_status status =
          gpu->allocate(workspaceBytes + arenaBytes + extraBytes, "a context", &memory))
    return status;
  arena = memory + workspaceBytes;
  extra = arena + arenaBytes;
  return workspaceBytes ? loaded.blas.createHandle(program.gpu->allowsTf32, &blasHandle) : INGOT_OK;
}

Queue::~Queue() {
  if (!gpu)
    return;
  Gpu::Current current(*gpu);
  if (blasHandle)
    model->blas.cublasDestroy_v2(blasHandle);
  if (memory)
    model->driver.cuMemFree(toAddress(memory));
  for (CUstream own : {isCallers ? nullptr : stream, captureStream})
    if (own)
      model->driver.cuStreamDestroy(own);
}

ingot_status Queue::copy(void *target, const void *source, size_t bytes) {
  if (bytes == 0)
    return INGOT_OK;
  Gpu::Current current(*gpu);
  return gpu->check(
      model->driver.cuMemcpyAsync(toAddress(target), toAddress(source), bytes, stream),
      "copy a tensor");
}

ingot_status Queue::wait() {
  if (!stream)
    return INGOT_OK;
  Gpu::Current current(*gpu);
  return gpu->check(model->driver.cuStreamSynchronize(stream), "finish its work");
}

ingot_status Queue::launchOn(CUstream target, int64_t first, int64_t end, void **addresses) {
  ingot_status status = INGOT_OK;
  for (int64_t number = first; status == INGOT_OK && number < end; ++number) {
    const abi::Step &step = model->model->program->steps[number];
    const abi::GpuStep &work = *step.onGpu;
    for (int64_t i = 0; i < step.operandCount; ++i)
      parameters[i] = static_cast<void *>(&addresses[i]);
    if (work.call)
      status = model->blas.multiply(blasHandle, target, memory, *work.call, addresses);
    else if (work.kernel)
      status = gpu->check(model->driver.cuLaunchKernel(gpu->functions[number], work.blocks, 1, 1,
                                                       work.threads, 1, 1, /*sharedMemBytes=*/0,
                                                       target, parameters.begin(), nullptr),
                          "launch a kernel");
    addresses += step.operandCount;
  }
  return status;
}

ingot_status Queue::launch(int64_t first, int64_t end, void **addresses) {
  Gpu::Current current(*gpu);
  return launchOn(stream, first, end, addresses);
}

ingot_status Queue::capture(int64_t first, Sequence &sequence) {
  const Driver &driver = model->driver;
  // The global mode would make other threads' allocations fail meanwhile.
  CUresult result = driver.cuStreamBeginCapture(captureStream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  if (result != CUDA_SUCCESS)
    return gpu->check(result, "capture a graph");
  ingot_status status = launchOn(captureStream, first, sequence.end, sequence.addresses.begin());
  CUgraph graph = nullptr;
  result = driver.cuStreamEndCapture(captureStream, &graph);
  if (status == INGOT_OK && result == CUDA_SUCCESS)
    result = driver.cuGraphInstantiateWithFlags(&sequence.graph, graph, 0);
  if (graph)
    driver.cuGraphDestroy(graph);
  return status ? status : gpu->check(result, "capture a graph");
}

ingot_status Queue::replay(int64_t first, Sequence &sequence) {
  Gpu::Current current(*gpu);
  if (ingot_status status = sequence.graph ? INGOT_OK : capture(first, sequence))
    return status;
  return gpu->check(model->driver.cuGraphLaunch(sequence.graph, stream), "launch a graph");
}

void Queue::forget(Sequence &sequence) {
  if (!sequence.graph)
    return;
  // The driver keeps a graph that is still running until it ends.
  Gpu::Current current(*gpu);
  model->driver.cuGraphExecDestroy(sequence.graph);
  sequence.graph = nullptr;
}

} // namespace ingot::runtime
