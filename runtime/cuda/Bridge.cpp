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
  const int64_t *sizeTable() const {
    return static_cast<int64_t *>(resolve({abi::Arena, program().extension->sizesOffset}));
  }
  /// The number in `slot`, or `fixed` if there is no slot.
  int64_t sizeIn(abi::Slot slot, int64_t fixed) const {
    return slot == abi::noSlot ? fixed : sizeTable()[slot];
  }
  int64_t bytesOf(int64_t tensor, bool isRunOver) const;
  ingot_status findSequences();
  /// Replaces the launches of some kernels in `words`, and tells whether all are as before.
  bool describeLaunches(int64_t first, int64_t end, int64_t *words) const;
  ingot_status runSequence(Queue &queue, int64_t first);
  ingot_status runStep(Queue &queue, int64_t number);
  ingot_status waitForAll();

  const GpuModel *model = nullptr;
  /// The context's own table.
  void **bases = nullptr;
  Array<Queue> queues;
  /// By tensor, and by step.
  Array<Route> routes;
  Array<Sequence> sequences;
  /// For a step that runs by itself.
  Array<void *> operands;
  Array<int64_t> words;
  const abi::Variant *running = nullptr;
  /// One allocation: the CPUs' arena, unless the caller gave one, and the routes' buffers.
  char *pinned = nullptr;
  /// Whether this run has given a GPU host memory to work on.
  bool involvesHost = false;
  /// Whether the caller is recording this run in a CUDA graph of its own.
  bool isRecorded = false;
};

/// Enough for the tensor in any variant; 0 unless it is on a GPU. A cache lies there already.
static size_t mirrorBytesOf(const ingot_program &program, int64_t tensor) {
  constexpr int64_t alignment = 256;
  int64_t most = 0;
  for (const abi::Variant &variant : variantsOf(program))
    if (const ingot_tensor_info &info = variant.tensors[tensor].info;
        info.cuda_device >= 0 && !(info.flags & INGOT_TENSOR_CACHE))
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

static bool isKernel(const abi::Step &step) {
  return step.onGpu && step.onGpu->action == abi::GpuAction::Launch && !step.onGpu->call;
}

/// Kernels whose sizes are fixed keep to themselves, so that new sizes leave their graph as it is.
ingot_status GpuContext::findSequences() {
  std::span<const abi::Step> steps = stepsOf(program());
  auto varies = [&](int64_t number) {
    return extensionOfStep(program(), number).units != abi::noSlot ||
           workOf(program(), number).sizes.count > 0;
  };
  auto continues = [&](int64_t first, int64_t number) {
    return number < program().stepCount && isKernel(steps[number]) &&
           steps[number].onGpu->gpu == steps[first].onGpu->gpu && varies(number) == varies(first) &&
           std::ranges::none_of(
               variantsOf(program()),
               [&](const abi::Variant &variant) {
                 return number == variant.firstStep || number == variant.firstBackwardStep;
               });
  };
  int64_t mostWords = 0;
  for (int64_t first = 0, end = 1; first < program().stepCount; first = end++) {
    if (!isKernel(steps[first]))
      continue;
    int64_t count = countLaunchWords(program(), first);
    while (continues(first, end))
      count += countLaunchWords(program(), end++);
    sequences[first].end = end;
    mostWords = std::max(mostWords, count);
    if (!sequences[first].words.allocate(count))
      return outOfMemory();
  }
  return words.allocate(mostWords) ? INGOT_OK : outOfMemory();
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

/// Until the run is over, an output whose sizes the data decides has all of its room.
int64_t GpuContext::bytesOf(int64_t tensor, bool isRunOver) const {
  const ingot_tensor_info &info = running->tensors[tensor].info;
  const abi::Ranges *ranges = rangesOf(program(), *running);
  if (!ranges)
    return info.bytes;
  const abi::TensorSizes &own = ranges->tensors[tensor];
  int64_t bytes = sizeTable()[own.bytes];
  for (int64_t axis = 0; isRunOver && bytes > 0 && axis < own.finalSizes.count; ++axis)
    bytes = bytes / sizeTable()[own.axes[axis].size] * sizeTable()[own.finalSizes[axis]];
  return bytes;
}

ingot_status GpuContext::begin(const abi::Variant &variant) {
  running = &variant;
  involvesHost = false;
  isRecorded = std::ranges::any_of(queues, &Queue::isBeingRecorded);
  std::span steps(program().steps + variant.firstStep, variant.endStep - variant.firstStep);
  bool hostReads = std::ranges::any_of(steps, [](const abi::Step &step) { return !step.onGpu; });
  for (Route &route : routes) {
    ptrdiff_t number = &route - routes.begin();
    route.tensor = &variant.tensors[number];
    route.bytes = bytesOf(number, /*isRunOver=*/false);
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

bool GpuContext::describeLaunches(int64_t first, int64_t end, int64_t *words) const {
  bool isAsBefore = true;
  auto add = [&](int64_t word) { isAsBefore &= std::exchange(*words++, word) == word; };
  for (int64_t number = first; number < end; ++number) {
    const abi::Step &step = program().steps[number];
    add(sizeIn(extensionOfStep(program(), number).units, step.onGpu->blocks));
    for (const abi::Operand &operand : std::span(step.operands, step.operandCount))
      add(reinterpret_cast<int64_t>(resolve(operand)));
    abi::GpuWork work = workOf(program(), number);
    if (work.workspaceBytes > 0)
      add(reinterpret_cast<int64_t>(queues[step.onGpu->gpu].counters()));
    for (abi::Slot slot : work.sizes)
      add(sizeTable()[slot]);
  }
  return isAsBefore;
}

/// A graph holds addresses and sizes, so it is built only once they have been the same twice
/// running.
ingot_status GpuContext::runSequence(Queue &queue, int64_t first) {
  Sequence &sequence = sequences[first];
  bool isAsBefore = describeLaunches(first, sequence.end, sequence.words.begin());
  isAsBefore &= std::exchange(sequence.hasRun, true);
  if (isAsBefore && sequence.end - first > 1 && !isRecorded)
    return queue.replay(first, sequence);
  if (!isAsBefore)
    queue.forget(sequence);
  return queue.launch(first, sequence.end, sequence.words.begin());
}

ingot_status GpuContext::runStep(Queue &queue, int64_t number) {
  const abi::Step &step = program().steps[number];
  abi::StepExtension extension = extensionOfStep(program(), number);
  for (int64_t i = 0; i < step.operandCount; ++i)
    operands[i] = resolve(step.operands[i]);
  int64_t units = sizeIn(extension.units, step.units);
  switch (step.onGpu->action) {
  case abi::GpuAction::Launch:
    if (const abi::LibraryCall *call = step.onGpu->call)
      return queue.call(number, extension.call ? withSizes(*extension.call, sizeTable()) : *call,
                        operands.begin());
    describeLaunches(number, number + 1, words.begin());
    return queue.launch(number, number + 1, words.begin());
  case abi::GpuAction::HostCopy:
    involvesHost = true;
    [[fallthrough]];
  case abi::GpuAction::DeviceCopy:
    return queue.copy(operands[1], operands[0], units);
  case abi::GpuAction::Wait:
    return queue.wait();
  case abi::GpuAction::Write:
    return queue.write(operands[1], *static_cast<int64_t *>(operands[0]));
  case abi::GpuAction::Append:
    return queue.copy(static_cast<char *>(operands[2]) +
                          *static_cast<int64_t *>(operands[1]) * units,
                      operands[0], units);
  }
  __builtin_unreachable();
}

ingot_status GpuContext::run(int64_t &number, bool alone) {
  if (alone && isRecorded)
    return fail(INGOT_ERROR_ARGUMENT, "a run that is being recorded cannot be timed");
  int64_t first = number++;
  Queue &queue = queues[program().steps[first].onGpu->gpu];
  if (isKernel(program().steps[first]) && !alone) {
    number = sequences[first].end;
    return runSequence(queue, first);
  }
  ingot_status status = runStep(queue, first);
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
  for (Route *route = routes.begin(); status == INGOT_OK && route != routes.end(); ++route) {
    route->bytes = bytesOf(route - routes.begin(), /*isRunOver=*/true);
    status = route->sendOut();
  }
  if (ingot_status waited = waitForAll())
    return waited;
  if (status == INGOT_OK)
    std::ranges::for_each(routes, &Route::deliver);
  return status;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

extern "C" const ingot::abi::GpuBridge ingotCudaBridgeV5 = {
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

extern "C" INGOT_SHARED const ingot::abi::GpuBridge ingotCudaBridgeV1
    __attribute__((visibility("hidden"), alias("ingotCudaBridgeV5")));
