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
  if (stream && !isCallers)
    model->driver.cuStreamDestroy(stream);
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

ingot_status Queue::waitForCaller() {
  Gpu::Current current(*gpu);
  return gpu->check(model->driver.cuStreamSynchronize(isCallers ? stream : CU_STREAM_LEGACY),
                    "finish the earlier work");
}

bool Queue::isBeingRecorded() const {
  if (!isCallers || stream == CU_STREAM_LEGACY)
    return false;
  Gpu::Current current(*gpu);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  model->driver.cuStreamIsCapturing(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void **Queue::describeArguments(const abi::Step &step, void **addresses) {
  for (int64_t i = 0; i < step.operandCount; ++i)
    parameters[i] = static_cast<void *>(&addresses[i]);
  return parameters.begin();
}

ingot_status Queue::launch(int64_t first, int64_t end, void **addresses) {
  Gpu::Current current(*gpu);
  ingot_status status = INGOT_OK;
  for (int64_t number = first; status == INGOT_OK && number < end; ++number) {
    const abi::Step &step = model->model->program->steps[number];
    const abi::GpuStep &work = *step.onGpu;
    if (work.call)
      status = model->blas.multiply(blasHandle, stream, memory, *work.call, addresses);
    else if (work.kernel)
      status =
          gpu->check(model->driver.cuLaunchKernel(gpu->functions[number], work.blocks, 1, 1,
                                                  work.threads, 1, 1, /*sharedMemBytes=*/0, stream,
                                                  describeArguments(step, addresses), nullptr),
                     "launch a kernel");
    addresses += step.operandCount;
  }
  return status;
}

/// Node by node. Capturing a stream would clash with any other thread that waits for the device.
ingot_status Queue::buildGraph(int64_t first, Sequence &sequence) {
  const Driver &driver = model->driver;
  CUgraph graph = nullptr;
  CUgraphNode last = nullptr;
  CUresult result = driver.cuGraphCreate(&graph, 0);
  void **addresses = sequence.addresses.begin();
  for (int64_t number = first; result == CUDA_SUCCESS && number < sequence.end; ++number) {
    const abi::Step &step = model->model->program->steps[number];
    CUDA_KERNEL_NODE_PARAMS node{};
    node.func = gpu->functions[number];
    node.gridDimX = step.onGpu->blocks;
    node.blockDimX = step.onGpu->threads;
    node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1;
    node.kernelParams = describeArguments(step, addresses);
    if (CUgraphNode before = last; step.onGpu->kernel)
      result = driver.cuGraphAddKernelNode(&last, graph, before ? &before : nullptr, before ? 1 : 0,
                                           &node);
    addresses += step.operandCount;
  }
  if (result == CUDA_SUCCESS)
    result = driver.cuGraphInstantiateWithFlags(&sequence.graph, graph, 0);
  if (graph)
    driver.cuGraphDestroy(graph);
  return gpu->check(result, "build a graph");
}

ingot_status Queue::replay(int64_t first, Sequence &sequence) {
  Gpu::Current current(*gpu);
  if (ingot_status status = sequence.graph ? INGOT_OK : buildGraph(first, sequence))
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
