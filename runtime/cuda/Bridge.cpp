// Runs the steps of a context that belong to GPUs.

#include "runtime/core/Program.h"
#include "runtime/cuda/Staging.h"

#include <utility>

namespace ingot::runtime {

struct GpuContext {
  GpuContext() = default;
  GpuContext(const GpuContext &) = delete;
  GpuContext &operator=(const GpuContext &) = delete;
  ~GpuContext();
  ingot_status initialize(const GpuModel *loaded, const ingot_context_options *options,
                          void **contextBases);

  ingot_status begin(const abi::Variant &variant);
  ingot_status run(int64_t &number, bool alone);
  ingot_status finish(ingot_status status);

private:
  const ingot_program &program() const { return *model->model->program; }
  void *resolve(const abi::Operand &operand) const {
    return static_cast<char *>(bases[operand.base]) + operand.offset;
  }
  ingot_status layOutRoutes(const ingot_context_options &options);
  ingot_status findSequences();
  ingot_status runSequence(Queue &queue, int64_t first);
  ingot_status waitForAll();

  const GpuModel *model = nullptr;
  /// The context's own table.
  void **bases = nullptr;
  Array<Queue> queues;
  /// By tensor, and by step.
  Array<Route> routes;
  Array<Sequence> sequences;
  Array<void *> operands;
  /// One allocation: the CPUs' arena, unless the caller gave one, and the routes' buffers.
  char *pinned = nullptr;
  /// Whether this run has given a GPU host memory to work on.
  bool involvesHost = false;
  /// Whether the caller is recording this run in a CUDA graph of its own.
  bool isRecorded = false;
};

/// Enough for the tensor in any variant; 0 unless it is on a GPU.
static size_t mirrorBytesOf(const ingot_program &program, int64_t tensor) {
  // cuBLAS picks its kernels, and so its rounding, by alignments of up to this.
  constexpr int64_t alignment = 256;
  int64_t most = 0;
  for (const abi::Variant &variant : variantsOf(program))
    if (const ingot_tensor_info &info = variant.tensors[tensor].info; info.cuda_device >= 0)
      most = std::max(most, info.bytes);
  return (most + alignment - 1) / alignment * alignment;
}

ingot_status GpuContext::layOutRoutes(const ingot_context_options &options) {
  std::span tensors(program().variants->tensors, tensorCountOf(program()));
  auto paddedBytes = [&](const abi::Tensor &tensor) {
    return mirrorBytesOf(program(), &tensor - tensors.data());
  };
  size_t pinnedBytes = options.arena ? 0 : program().arenaBytes, nextPinned = pinnedBytes;
  for (const abi::Tensor &tensor : tensors)
    pinnedBytes += paddedBytes(tensor);
  if (pinnedBytes > 0) {
    Gpu::Current current(model->gpus[0]);
    CUresult result = model->driver.cuMemHostAlloc(reinterpret_cast<void **>(&pinned), pinnedBytes,
                                                   CU_MEMHOSTALLOC_PORTABLE);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
      return fail(INGOT_ERROR_RESOURCE, "cannot pin %zu bytes of host memory", pinnedBytes);
    if (ingot_status status = model->gpus[0].check(result, "pin host memory"))
      return status;
  }
  bases[abi::Arena] = options.arena ? options.arena : pinned;

  for (size_t i = 0; i < tensors.size(); ++i)
    routes[i] = {&tensors[i], static_cast<int64_t>(i) < program().inputCount};
  for (int64_t number = 0; number < program().gpu->gpuCount; ++number) {
    Queue &queue = queues[number];
    int64_t ordinal = program().gpu->gpus[number].ordinal;
    size_t mirrorBytes = 0;
    for (const abi::Tensor &tensor : tensors)
      mirrorBytes += tensor.info.cuda_device == ordinal ? paddedBytes(tensor) : 0;
    void *stream = options.cuda_streams && static_cast<size_t>(ordinal) < options.cuda_stream_count
                       ? options.cuda_streams[ordinal]
                       : nullptr;
    if (ingot_status status =
            queue.initialize(*model, number, static_cast<CUstream>(stream), mirrorBytes))
      return status;
    char *nextMirror = queue.extra;
    for (Route &route : routes) {
      if (route.tensor->info.cuda_device != ordinal)
        continue;
      route = {route.tensor, route.isInput, &queue, nextMirror, pinned + nextPinned};
      nextMirror += paddedBytes(*route.tensor);
      nextPinned += paddedBytes(*route.tensor);
    }
    void **own = &bases[abi::firstBaseOfGpu(std::ssize(tensors), number)];
    own[abi::Arena] = queue.arena;
    own[abi::Weights] = queue.gpu->weights;
  }
  return INGOT_OK;
}

ingot_status GpuContext::findSequences() {
  auto launchesOn = [&](int64_t number) {
    const abi::GpuStep *step = program().steps[number].onGpu;
    return step && step->action == abi::GpuAction::Launch ? step->gpu : -1;
  };
  auto callsLibrary = [&](int64_t number) {
    return launchesOn(number) >= 0 && program().steps[number].onGpu->call;
  };
  auto startsPass = [&](int64_t number) {
    return std::ranges::any_of(variantsOf(program()), [&](const abi::Variant &variant) {
      return number == variant.firstStep || number == variant.firstBackwardStep;
    });
  };
  for (int64_t first = 0, end = 0; first < program().stepCount; first = end) {
    int64_t operandCount = 0;
    do
      operandCount += program().steps[end++].operandCount;
    while (end < program().stepCount && !startsPass(end) && launchesOn(end) == launchesOn(first) &&
           !callsLibrary(first) && !callsLibrary(end));
    if (launchesOn(first) < 0)
      continue;
    sequences[first].end = end;
    if (!sequences[first].addresses.allocate(operandCount))
      return outOfMemory();
  }
  return INGOT_OK;
}

ingot_status GpuContext::initialize(const GpuModel *loaded, const ingot_context_options *options,
                                    void **contextBases) {
  model = loaded;
  bases = contextBases;
  if (!queues.allocate(program().gpu->gpuCount) || !sequences.allocate(program().stepCount) ||
      !routes.allocate(tensorCountOf(program())) || !operands.allocate(mostOperandsOf(program())))
    return outOfMemory();
  ingot_status status = layOutRoutes(*options);
  return status ? status : findSequences();
}

GpuContext::~GpuContext() {
  (void)waitForAll();
  for (Sequence &sequence : sequences)
    if (sequence.graph)
      queues[program().steps[&sequence - sequences.begin()].onGpu->gpu].forget(sequence);
  if (pinned) {
    Gpu::Current current(model->gpus[0]);
    model->driver.cuMemFreeHost(pinned);
  }
}

ingot_status GpuContext::waitForAll() {
  ingot_status status = INGOT_OK;
  for (Queue &queue : queues)
    if (ingot_status own = queue.wait())
      status = own;
  return status;
}

static bool needsHost(const abi::Step &step) {
  return !step.onGpu || step.onGpu->action == abi::GpuAction::Wait ||
         step.onGpu->action == abi::GpuAction::HostCopy;
}

ingot_status GpuContext::begin(const abi::Variant &variant) {
  involvesHost = false;
  isRecorded = std::ranges::any_of(queues, &Queue::isBeingRecorded);
  std::span steps(program().steps + variant.firstStep, variant.endStep - variant.firstStep);
  bool hostReads = std::ranges::any_of(steps, [](const abi::Step &step) { return !step.onGpu; });
  for (Route &route : routes) {
    ptrdiff_t number = &route - routes.begin();
    route.tensor = &variant.tensors[number];
    if (ingot_status status = route.choose(*model, bases[abi::FirstTensor + number]))
      return status;
    involvesHost |= route.outside != nullptr;
    hostReads |= route.outside && route.isPageable;
  }
  if (isRecorded &&
      (involvesHost || program().gpu->gpuCount > 1 || std::ranges::any_of(steps, needsHost)))
    return fail(INGOT_ERROR_ARGUMENT, "a run can be recorded in a CUDA graph only if its tensors "
                                      "are in its one GPU's memory, aligned to 16 bytes, "
                                      "and no step needs the host");
  for (Queue &queue : queues)
    if (ingot_status status = hostReads ? queue.waitForCaller() : INGOT_OK)
      return status;
  for (Route &route : routes)
    if (ingot_status status = route.bringIn())
      return status;
  // The plan assumes that each GPU starts idle. One stream alone keeps its order anyway.
  return program().gpu->gpuCount > 1 ? waitForAll() : INGOT_OK;
}

/// A graph holds addresses, so it is built only once they have been the same twice running.
ingot_status GpuContext::runSequence(Queue &queue, int64_t first) {
  Sequence &sequence = sequences[first];
  bool isAsBefore = std::exchange(sequence.hasRun, true);
  void **address = sequence.addresses.begin();
  for (const abi::Step &step : std::span(program().steps + first, sequence.end - first)) {
    for (const abi::Operand &operand : std::span(step.operands, step.operandCount)) {
      void *now = resolve(operand);
      isAsBefore &= std::exchange(*address++, now) == now;
    }
  }
  if (isAsBefore && sequence.end - first > 1 && !isRecorded)
    return queue.replay(first, sequence);
  if (!isAsBefore)
    queue.forget(sequence);
  return queue.launch(first, sequence.end, sequence.addresses.begin());
}

ingot_status GpuContext::run(int64_t &number, bool alone) {
  if (alone && isRecorded)
    return fail(INGOT_ERROR_ARGUMENT, "a run that is being recorded cannot be timed");
  int64_t first = number++;
  const abi::Step &step = program().steps[first];
  Queue &queue = queues[step.onGpu->gpu];
  if (step.onGpu->action == abi::GpuAction::Wait)
    return queue.wait();
  if (step.onGpu->action == abi::GpuAction::Launch && !alone) {
    number = sequences[first].end;
    return runSequence(queue, first);
  }

  for (int64_t i = 0; i < step.operandCount; ++i)
    operands[i] = resolve(step.operands[i]);
  involvesHost |= step.onGpu->action == abi::GpuAction::HostCopy;
  ingot_status status = step.onGpu->action == abi::GpuAction::Launch
                            ? queue.launch(first, number, operands.begin())
                            : queue.copy(operands[1], operands[0], step.units);
  return status == INGOT_OK && alone ? queue.wait() : status;
}

/// Also after a failure, since the caller may then free its tensors.
ingot_status GpuContext::finish(ingot_status status) {
  // Nothing has run yet, and a wait would spoil the caller's recording.
  if (isRecorded)
    return status;
  bool isAlone = program().gpu->gpuCount == 1;
  if (status == INGOT_OK && isAlone && queues[0].isCallers && !involvesHost)
    return INGOT_OK;
  if (status == INGOT_OK && !isAlone)
    status = waitForAll();
  for (Route &route : routes)
    status = status ? status : route.sendOut();
  if (ingot_status waited = waitForAll())
    return waited;
  if (status == INGOT_OK)
    std::ranges::for_each(routes, &Route::deliver);
  return status;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

extern "C" INGOT_SHARED const ingot::abi::GpuBridge ingotCudaBridgeV1 = {
    .load = [](const ingot_model &model,
               GpuModel **loaded) { return create<GpuModel>(loaded, &model); },
    .unload = destroy<GpuModel>,
    .createContext =
        [](const GpuModel &loaded, const ingot_context_options &options, void **bases,
           GpuContext **context) { return create<GpuContext>(context, &loaded, &options, bases); },
    .destroyContext = destroy<GpuContext>,
    .begin = [](GpuContext &context,
                const ingot::abi::Variant &variant) { return context.begin(variant); },
    .run = [](GpuContext &context, int64_t &step, bool alone) { return context.run(step, alone); },
    .finish = [](GpuContext &context, ingot_status status) { return context.finish(status); },
    .allocate =
        [](const GpuModel &loaded, int64_t ordinal, size_t bytes, char **memory) {
          Gpu::Current current(loaded.find(ordinal));
          return loaded.find(ordinal).allocate(bytes, "the state", memory);
        },
    .release =
        [](const GpuModel &loaded, int64_t ordinal, char *memory) {
          Gpu::Current current(loaded.find(ordinal));
          loaded.driver.cuMemFree(toAddress(memory));
        },
    .copy =
        [](const GpuModel &loaded, int64_t ordinal, void *to, const void *from, size_t bytes) {
          Gpu::Current current(loaded.find(ordinal));
          return loaded.find(ordinal).copy(to, from, bytes, "copy the state");
        },
};
