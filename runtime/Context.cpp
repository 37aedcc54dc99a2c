#include "runtime/Context.h"

#include "runtime/Pool.h"
#include "runtime/State.h"

#include <ctime>

using namespace ingot;
using namespace ingot::runtime;

static const abi::Exchange *exchangesOf(const ingot_program &program) {
  return program.abiVersion >= 3 ? program.exchanges : nullptr;
}

static ingot_status checkRanks(int result) {
  return result == 0 ? INGOT_OK
                     : fail(INGOT_ERROR_RANKS, "a sum over the ranks failed with error %d", result);
}

ingot_status ingot_context::initialize(const ingot_model *loaded,
                                       const ingot_context_options *wanted) {
  if (!loaded)
    return fail(INGOT_ERROR_ARGUMENT, "the model is null");
  model = loaded;
  ingot_context_options options;
  if (ingot_status status = readOptions(wanted, options))
    return status;
  size_t arenaBytes = program().arenaBytes;
  if (options.arena && options.arena_bytes < arenaBytes)
    return fail(INGOT_ERROR_ARGUMENT, "the arena has %zu bytes, but %s needs %zu",
                options.arena_bytes, program().name, arenaBytes);
  if (reinterpret_cast<uintptr_t>(options.arena) % INGOT_ARENA_ALIGNMENT != 0)
    return fail(INGOT_ERROR_ARGUMENT, "the arena is not aligned to %d bytes",
                INGOT_ARENA_ALIGNMENT);
  pool = options.pool ? options.pool : model->pool;
  ranks = options.ranks;
  if (ranks && (ranks->count < 1 || !ranks->begin_sum || !ranks->wait))
    return fail(INGOT_ERROR_ARGUMENT, "the ranks need a count, begin_sum and wait");
  if (rankCount() > 1 && !exchangesOf(program()))
    return fail(INGOT_ERROR_ARGUMENT, "%s was not compiled with --distributed", program().name);

  const abi::GpuProgram *gpu = program().gpu;
  if (!bases.allocate(abi::firstBaseOfGpu(tensorCountOf(program()), gpu ? gpu->gpuCount : 0)) ||
      !given.allocate(tensorCountOf(program())) || !shapes.allocate(program().inputCount) ||
      !padding.allocate(program().paddingBytes) || !operands.allocate(mostOperandsOf(program())) ||
      !shares.allocate(model->threads) ||
      !scratch.allocate(model->threads * program().scratchBytes) ||
      (!options.arena && !gpu && !ownArena.allocate(arenaBytes)))
    return outOfMemory();
  bases[abi::Arena] = options.arena ? options.arena : ownArena.begin();
  bases[abi::Weights] = model->weights;
  bases[abi::Seed] = &seed;
  if (gpu)
    if (ingot_status status =
            gpu->bridge->createContext(*model->gpus, options, bases.begin(), &gpus))
      return status;
  return model->library ? program().bridge->createContext(*model->library, pool, &library)
                        : INGOT_OK;
}

ingot_context::~ingot_context() {
  if (library)
    program().bridge->destroyContext(library);
  if (gpus)
    program().gpu->bridge->destroyContext(gpus);
}

static bool overlap(const void *a, int64_t aBytes, const void *b, int64_t bBytes) {
  auto first = reinterpret_cast<uintptr_t>(a), second = reinterpret_cast<uintptr_t>(b);
  return a && b && std::max(first, second) < std::min(first + aBytes, second + bBytes);
}

ingot_status ingot_context::checkTensors(ingot_pass pass, const Selection &selection,
                                         const ingot_state *state) {
  static constexpr uint8_t alignments[] = {2, 2, 4, 8, 1, 1, 1, 2, 2, 4, 4, 8}; // By ingot_dtype.
  const abi::Tensor *all = selection.variant->tensors;
  auto bytesOf = [&](int64_t i) { return selection.scale(i, all[i].info.bytes); };
  for (int64_t i = 0; i < tensorCountOf(program()); ++i) {
    const ingot_tensor_info &info = all[i].info;
    bool isInput = i < program().inputCount;
    void *&data = tensors()[i];
    bool isIdle = info.flags & INGOT_TENSOR_BACKWARD ? pass == INGOT_PASS_FORWARD
                                                     : pass == INGOT_PASS_BACKWARD && !isInput &&
                                                           !(info.flags & INGOT_TENSOR_STATE);
    if (isIdle || info.bytes == 0) {
      data = nullptr;
      continue;
    }
    if (state && info.flags & INGOT_TENSOR_STATE) {
      data = state->find(i - program().inputCount);
      continue;
    }
    if (!data && isInput)
      data = const_cast<void *>(ingot_stored_value(model, &info));
    const char *kind = isInput ? "input" : "output";
    if (!data)
      return fail(INGOT_ERROR_ARGUMENT, "%s '%s' is missing", kind, info.name);
    if (reinterpret_cast<uintptr_t>(data) & (alignments[info.dtype] - 1))
      return fail(INGOT_ERROR_ARGUMENT, "%s '%s' is not aligned for its type", kind, info.name);
    for (int64_t j = 0; !isInput && j < i; ++j)
      if (overlap(data, bytesOf(i), tensors()[j], bytesOf(j)))
        return fail(INGOT_ERROR_ARGUMENT, "output '%s' overlaps '%s'", info.name, all[j].info.name);
  }
  return INGOT_OK;
}

/// Each thread starts on the same part of every kernel, which keeps its data in its cache, and
/// then helps the others. Which thread does a unit never changes the result.
void ingot_context::launch(const abi::Step &step) {
  constexpr int64_t chunksPerThread = 16;
  int threads = static_cast<int>(std::min<int64_t>(model->threads, step.units / step.grain));
  if (!pool || threads < 2)
    return step.kernel(operands.begin(), 0, step.units, scratch.begin());

  for (int i = 0; i < threads; ++i) {
    shares[i].next.store(step.units * i / threads, std::memory_order_relaxed);
    shares[i].end = step.units * (i + 1) / threads;
  }
  // A few large units go to a thread at once, since neighbours may share their set-up.
  int64_t share = (step.units + threads - 1) / threads;
  int64_t chunk = share < chunksPerThread ? share : std::max(step.grain, share / chunksPerThread);
  runOn(pool, threads, [&](int thread) {
    void *own = scratch.begin() + thread * program().scratchBytes;
    for (int i = 0; i < threads; ++i) {
      auto &[next, end] = shares[(thread + i) % threads];
      for (int64_t at; (at = next.fetch_add(chunk, std::memory_order_relaxed)) < end;)
        step.kernel(operands.begin(), at, std::min(at + chunk, end), own);
    }
  });
}

ingot_status ingot_context::finishSum() {
  return std::exchange(isSumming, false) ? checkRanks(ranks->wait(ranks)) : INGOT_OK;
}

ingot_status ingot_context::exchange(abi::Exchange kind, const abi::Step &step) {
  if (kind == abi::Exchange::None)
    return isSumming && ranks->progress ? checkRanks(ranks->progress(ranks)) : INGOT_OK;
  if (ingot_status status = finishSum(); status || kind == abi::Exchange::Wait)
    return status;
  bool isFloat = kind == abi::Exchange::SumFloats;
  size_t count = step.units / (isFloat ? sizeof(float) : sizeof(double));
  int result = ranks->begin_sum(ranks, operands[1], count, isFloat ? INGOT_F32 : INGOT_F64);
  isSumming = result == 0;
  return checkRanks(result);
}

ingot_status ingot_context::runStep(int64_t number) {
  const abi::Step &step = program().steps[number];
  for (int64_t i = 0; i < step.operandCount; ++i)
    operands[i] = static_cast<char *>(bases[step.operands[i].base]) + step.operands[i].offset;
  if (step.call)
    return program().bridge->run(*library, number, operands.begin());
  if (step.kernel)
    launch(step);
  else if (step.units > 0 && operands[1] != operands[0])
    std::memcpy(operands[1], operands[0], step.units);
  return rankCount() > 1 ? exchange(program().exchanges[number], step) : INGOT_OK;
}

static double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

ingot_status ingot_context::runSteps(const abi::Variant &variant,
                                     const ingot_run_options &options) {
  int64_t begin =
      options.pass == INGOT_PASS_BACKWARD ? variant.firstBackwardStep : variant.firstStep;
  int64_t end = options.pass == INGOT_PASS_FORWARD ? variant.firstBackwardStep : variant.endStep;
  double *seconds = options.step_seconds;
  ingot_status status = gpus ? program().gpu->bridge->begin(*gpus, variant) : INGOT_OK;
  for (int64_t next = begin; status == INGOT_OK && next < end;) {
    int64_t number = next;
    double start = seconds ? now() : 0;
    status = program().steps[number].onGpu
                 ? program().gpu->bridge->run(*gpus, next, /*alone=*/seconds != nullptr)
                 : runStep(next++);
    if (seconds)
      seconds[number] = now() - start;
  }
  if (ingot_status summed = finishSum())
    status = summed;
  status = gpus ? program().gpu->bridge->finish(*gpus, status) : status;
  return status || options.pass == INGOT_PASS_BACKWARD ? status : readCheck(variant);
}

ingot_status ingot_context::readCheck(const abi::Variant &variant) const {
  if (program().abiVersion < 2)
    return INGOT_OK;
  auto [offset, failures] = program().checks[&variant - program().variants];
  int32_t failure = 0;
  if (failures)
    std::memcpy(&failure, static_cast<char *>(bases[abi::Arena]) + offset, sizeof(failure));
  return failure == 0 ? INGOT_OK : fail(INGOT_ERROR_VALUE, "%s", failures[failure - 1]);
}

void ingot_context::pointAt(const abi::Variant &variant, int64_t firstRow) {
  for (int64_t i = 0; i < tensorCountOf(program()); ++i) {
    const abi::Tensor &tensor = variant.tensors[i];
    int64_t offset =
        firstRow > 0 && tensor.isBatched ? tensor.info.bytes / variant.rows * firstRow : 0;
    bases[abi::FirstTensor + i] = static_cast<char *>(given[i]) + offset;
  }
}

ingot_status ingot_context::runInParts(const Selection &batch, const ingot_run_options &options) {
  // A shape that the caller left open must be the same for every part.
  for (int64_t i = 0; i < program().inputCount; ++i)
    shapes[i] = shapeOf(batch, i);
  for (int64_t done = 0; done < batch.rows;) {
    const abi::Variant *part = findLargest(program(), shapes.begin(), batch.rows - done);
    // A remainder that no variant fits goes with some rows that are done already.
    part = part ? part : batch.variant;
    done = std::min(done + part->rows, batch.rows);
    pointAt(*part, done - part->rows);
    if (ingot_status status = runSteps(*part, options))
      return status;
  }
  return INGOT_OK;
}

ingot_status ingot_context::runPadded(const Selection &batch, const ingot_run_options &options) {
  const abi::Tensor *all = batch.variant->tensors;
  pointAt(*batch.variant, 0);
  char *next = padding.begin();
  for (int64_t i = 0; i < tensorCountOf(program()); ++i) {
    if (!all[i].isBatched || !given[i])
      continue;
    int64_t bytes = all[i].info.bytes, used = batch.scale(i, bytes);
    if (i < program().inputCount) {
      // The rows repeat, since zeros might fail a check.
      for (int64_t at = 0; at < bytes; at += used)
        std::memcpy(next + at, given[i], std::min(used, bytes - at));
    }
    bases[abi::FirstTensor + i] = next;
    next += abi::padded(bytes);
  }
  if (ingot_status status = runSteps(*batch.variant, options))
    return status;
  for (int64_t i = program().inputCount; i < tensorCountOf(program()); ++i)
    if (all[i].isBatched && given[i])
      std::memcpy(given[i], bases[abi::FirstTensor + i], batch.scale(i, all[i].info.bytes));
  return INGOT_OK;
}

ingot_status ingot_context::select(const ingot_run_options &options, Selection &selection) const {
  ingot_pass pass = options.pass;
  if (pass == INGOT_PASS_ALL || pass == INGOT_PASS_FORWARD)
    return runtime::select(program(), options.shapes, selection);
  if (pass != INGOT_PASS_BACKWARD)
    return fail(INGOT_ERROR_ARGUMENT, "there is no pass %d", static_cast<int>(pass));
  // The backward pass reuses the memory of the saved values as it goes.
  if (!forwarded.variant)
    return fail(INGOT_ERROR_ORDER, "each backward call needs a forward call on its context first");
  selection = forwarded;
  return INGOT_OK;
}

ingot_status ingot_context::run(const ingot_run_options &options, const Selection &selection,
                                const ingot_state *state) {
  if (state && state->model != model)
    return fail(INGOT_ERROR_ARGUMENT, "the state belongs to another model");
  ingot_status status = checkTensors(options.pass, selection, state);
  if (status != INGOT_OK)
    return status;
  forwarded = {};
  if (options.pass != INGOT_PASS_BACKWARD)
    seed = options.seed;
  if (selection.rows == 0) {
    pointAt(*selection.variant, 0);
    status = runSteps(*selection.variant, options);
  } else if (options.pass != INGOT_PASS_BACKWARD) {
    status = selection.rows < selection.variant->rows ? runPadded(selection, options)
                                                      : runInParts(selection, options);
  }
  if (status == INGOT_OK && options.pass == INGOT_PASS_FORWARD)
    forwarded = selection;
  return status;
}

ingot_status ingot_context_create(const ingot_model *model, const ingot_context_options *options,
                                  ingot_context **context) {
  return create<ingot_context>(context, model, options);
}

void ingot_context_destroy(ingot_context *context) { destroy(context); }

ingot_status ingot_check_context(const ingot_context *context, const ingot_program *program) {
  if (context && &context->program() == program)
    return INGOT_OK;
  return fail(INGOT_ERROR_ARGUMENT, "the context is null or belongs to another model");
}

int ingot_rank_count(const ingot_context *context) { return context ? context->rankCount() : 1; }

ingot_status ingot_run(ingot_context *context, const void *const *inputs, void *const *outputs,
                       const ingot_run_options *options) {
  return ingot_run_with_state(context, nullptr, inputs, outputs, options);
}

ingot_status ingot_run_with_state(ingot_context *context, ingot_state *state,
                                  const void *const *inputs, void *const *outputs,
                                  const ingot_run_options *options) {
  if (!context)
    return fail(INGOT_ERROR_ARGUMENT, "the context is null");
  const ingot_program &program = context->program();
  for (int64_t i = 0; i < program.inputCount; ++i)
    context->tensors()[i] = inputs ? const_cast<void *>(inputs[i]) : nullptr;
  for (int64_t i = 0; i < program.outputCount; ++i)
    context->tensors()[program.inputCount + i] = outputs ? outputs[i] : nullptr;
  ingot_run_options known;
  Selection selection;
  ingot_status status = readOptions(options, known);
  status = status ? status : context->select(known, selection);
  return status ? status : context->run(known, selection, state);
}
