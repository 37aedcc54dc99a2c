#include "runtime/cuda/Queue.h"

#include "runtime/core/Program.h"

#include <cinttypes>

namespace ingot::runtime {

abi::GpuWork workOf(const ingot_program &program, int64_t step) {
  if (const abi::GpuWork *work = extensionOfStep(program, step).work)
    return *work;
  return {program.steps[step].onGpu->call ? abi::libraryWorkspaceBytes : 0, {}, {}};
}

int64_t countLaunchWords(const ingot_program &program, int64_t step) {
  abi::GpuWork work = workOf(program, step);
  return 1 + program.steps[step].operandCount + (work.workspaceBytes > 0) + work.sizes.count;
}

ingot_status Queue::allocate(int64_t number, size_t extraBytes) {
  int64_t mostWords = 0, workspaceBytes = 0;
  for (int64_t i = 0; i < program().stepCount; ++i) {
    if (const abi::GpuStep *step = program().steps[i].onGpu; !step || step->gpu != number)
      continue;
    mostWords = std::max(mostWords, countLaunchWords(program(), i));
    workspaceBytes = std::max(workspaceBytes, workOf(program(), i).workspaceBytes);
  }
  if (!parameters.allocate(mostWords))
    return outOfMemory();
  size_t arenaOffset = workspaceBytes > 0 ? abi::counterBytes + workspaceBytes : 0;
  size_t arenaBytes = gpu->description->arenaBytes;
  if (ingot_status status =
          gpu->allocate(arenaOffset + arenaBytes + extraBytes, "a context", &memory))
    return status;
  arena = memory + arenaOffset;
  extra = arena + arenaBytes;
  std::array<char, abi::counterBytes> zeros{};
  return workspaceBytes > 0
             ? gpu->copy(counters(), zeros.data(), zeros.size(), "clear its counters")
             : INGOT_OK;
}

/// A call whose sizes are fixed is prepared here, so that no run has to.
ingot_status Queue::startLibraries(int64_t number) {
  ingot_status status = INGOT_OK;
  for (int64_t i = 0; status == INGOT_OK && i < program().stepCount; ++i) {
    const abi::GpuStep *step = program().steps[i].onGpu;
    if (!step || step->gpu != number || !step->call)
      continue;
    if (const GpuLibrary &library = libraryFor(*step->call); !callsOf(library))
      status = library.start(*this, &callsOf(library));
    if (status == INGOT_OK && !extensionOfStep(program(), i).call)
      status = call(i, *step->call, nullptr);
  }
  return status;
}

ingot_status Queue::initialize(const GpuModel &loaded, int64_t number, CUstream given,
                               size_t extraBytes) {
  model = &loaded;
  gpu = &loaded.gpus[number];
  const Driver &driver = loaded.driver;
  Gpu::Current current(*gpu);
  if (CUcontext owner = nullptr;
      given && (driver.cuStreamGetCtx(given, &owner) != CUDA_SUCCESS || owner != gpu->context))
    return fail(INGOT_ERROR_ARGUMENT,
                "the stream for cuda:%" PRId64 " is not of its primary context",
                gpu->description->ordinal);
  isCallers = given;
  queued = given;
  // A blocking stream runs after the caller's earlier work on the default stream.
  CUresult result = given ? CUDA_SUCCESS : driver.cuStreamCreate(&queued, CU_STREAM_DEFAULT);
  ingot_status status = gpu->check(result, "make a stream");
  status = status ? status : allocate(number, extraBytes);
  return status ? status : startLibraries(number);
}

Queue::~Queue() {
  if (!gpu)
    return;
  Gpu::Current current(*gpu);
  blasLibrary.stop(blas);
  dnnLibrary.stop(dnn);
  if (memory)
    model->driver.cuMemFree(toAddress(memory));
  if (queued && !isCallers)
    model->driver.cuStreamDestroy(queued);
}

ingot_status Queue::copy(void *target, const void *source, size_t bytes) {
  if (bytes == 0)
    return INGOT_OK;
  Gpu::Current current(*gpu);
  return gpu->check(
      model->driver.cuMemcpyAsync(toAddress(target), toAddress(source), bytes, queued),
      "copy a tensor");
}

/// Unlike a copy, this leaves the host free to change the number at once.
ingot_status Queue::write(void *target, int64_t number) {
  Gpu::Current current(*gpu);
  CUdeviceptr low = toAddress(target), high = low + sizeof(uint32_t);
  CUresult result = model->driver.cuMemsetD32Async(low, static_cast<uint32_t>(number), 1, queued);
  if (result == CUDA_SUCCESS)
    result = model->driver.cuMemsetD32Async(high, static_cast<uint32_t>(number >> 32), 1, queued);
  return gpu->check(result, "take a number");
}

ingot_status Queue::wait() {
  if (!queued)
    return INGOT_OK;
  Gpu::Current current(*gpu);
  return gpu->check(model->driver.cuStreamSynchronize(queued), "finish its work");
}

ingot_status Queue::waitForCaller() {
  Gpu::Current current(*gpu);
  return gpu->check(model->driver.cuStreamSynchronize(isCallers ? queued : CU_STREAM_LEGACY),
                    "finish the earlier work");
}

bool Queue::isBeingRecorded() const {
  if (!isCallers || queued == CU_STREAM_LEGACY)
    return false;
  Gpu::Current current(*gpu);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  model->driver.cuStreamIsCapturing(queued, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

ingot_status Queue::call(int64_t step, const abi::LibraryCall &shape, void *const *operands) {
  // The compiler gives a library no sum that may be empty, so then the result is.
  if (hasEmptyTensor(shape))
    return INGOT_OK;
  Gpu::Current current(*gpu);
  abi::GpuWork work = workOf(program(), step);
  GpuCall wanted{step, shape, work.details, static_cast<size_t>(work.workspaceBytes),
                 program().gpu->allowsTf32 != 0};
  const GpuLibrary &library = libraryFor(shape);
  ingot_status status = library.prepare(callsOf(library), wanted);
  return status || !operands ? status : library.run(callsOf(library), wanted, operands);
}

template <typename Use>
CUresult Queue::forLaunches(int64_t first, int64_t end, int64_t *words, Use use) {
  CUresult result = CUDA_SUCCESS;
  for (int64_t step = first; result == CUDA_SUCCESS && step < end; ++step) {
    int64_t count = countLaunchWords(program(), step);
    // A parameter of 32 bits is the low half of its word.
    for (int64_t i = 1; i < count; ++i)
      parameters[i - 1] = &words[i];
    CUDA_KERNEL_NODE_PARAMS launch{};
    launch.gridDimX = words[0];
    launch.blockDimX = program().steps[step].onGpu->threads;
    launch.gridDimY = launch.gridDimZ = launch.blockDimY = launch.blockDimZ = 1;
    launch.kernelParams = parameters.begin();
    if (words[0] > 0) {
      launch.func = gpu->functions[step];
      result = use(launch);
    }
    words += count;
  }
  return result;
}

ingot_status Queue::launch(int64_t first, int64_t end, int64_t *words) {
  Gpu::Current current(*gpu);
  auto start = [&](const CUDA_KERNEL_NODE_PARAMS &launch) {
    return model->driver.cuLaunchKernel(launch.func, launch.gridDimX, 1, 1, launch.blockDimX, 1, 1,
                                        /*sharedMemBytes=*/0, queued, launch.kernelParams, nullptr);
  };
  return gpu->check(forLaunches(first, end, words, start), "launch a kernel");
}

/// Node by node. Capturing a stream would clash with any other thread that waits for the device.
ingot_status Queue::buildGraph(int64_t first, Sequence &sequence) {
  const Driver &driver = model->driver;
  CUgraph graph = nullptr;
  CUgraphNode last = nullptr;
  auto add = [&](const CUDA_KERNEL_NODE_PARAMS &launch) {
    CUgraphNode before = last;
    return driver.cuGraphAddKernelNode(&last, graph, before ? &before : nullptr, before ? 1 : 0,
                                       &launch);
  };
  CUresult result = driver.cuGraphCreate(&graph, 0);
  if (result == CUDA_SUCCESS)
    result = forLaunches(first, sequence.end, sequence.words.begin(), add);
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
  return gpu->check(model->driver.cuGraphLaunch(sequence.graph, queued), "launch a graph");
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
