// Walks a variant's table of steps.

#include "runtime/base/Pool.h"
#include "runtime/core/Context.h"

#include <cinttypes>

using namespace ingot;
using namespace ingot::runtime;

/// Each thread starts on the same part of every kernel, which keeps its data in its cache, and
/// then helps its next few neighbours. Which thread does a unit never changes the result.
void ingot_context::launch(abi::Kernel kernel, int64_t units, int64_t grain) {
  constexpr int64_t chunksPerThread = 16;
  // Asking every other thread for work would cost the square of their number.
  constexpr int mostShares = 4;
  int threads = static_cast<int>(std::min<int64_t>(model->threads, units / grain));
  auto takeScratch = [&](int thread) {
    void *own = scratch.begin() + thread * program().scratchBytes;
    if (program().scratchBytes > 0)
      *static_cast<int64_t *>(own) = 0;
    return own;
  };
  if (!pool || threads < 2)
    return kernel(operands.begin(), 0, units, takeScratch(0));

  for (int i = 0; i < threads; ++i) {
    shares[i].next.store(units * i / threads, std::memory_order_relaxed);
    shares[i].end = units * (i + 1) / threads;
  }
  // Of a few large units a thread takes half at once, since neighbours share some work.
  int64_t share = (units + threads - 1) / threads;
  int64_t chunk =
      std::max(grain, share < chunksPerThread ? (share + 1) / 2 : share / chunksPerThread);
  runOn(pool, threads, [&](int thread) {
    void *own = takeScratch(thread);
    for (int i = 0; i < std::min(threads, mostShares); ++i) {
      auto &[next, end] = shares[(thread + i) % threads];
      for (int64_t at; next.load(std::memory_order_relaxed) < end &&
                       (at = next.fetch_add(chunk, std::memory_order_relaxed)) < end;)
        kernel(operands.begin(), at, std::min(at + chunk, end), own);
    }
  });
}

static void copyBytes(void *const *operands, int64_t begin, int64_t end, void *) {
  std::memcpy(static_cast<char *>(operands[1]) + begin, static_cast<char *>(operands[0]) + begin,
              end - begin);
}

static ingot_status checkRanks(int result) {
  return result == 0 ? INGOT_OK
                     : fail(INGOT_ERROR_RANKS, "a sum over the ranks failed with error %d", result);
}

ingot_status ingot_context::finishSum() {
  return std::exchange(isSumming, false) ? checkRanks(ranks->wait(ranks)) : INGOT_OK;
}

ingot_status ingot_context::exchange(abi::Exchange kind, int64_t bytes) {
  if (kind == abi::Exchange::None)
    return isSumming && ranks->progress ? checkRanks(ranks->progress(ranks)) : INGOT_OK;
  if (ingot_status status = finishSum(); status || kind == abi::Exchange::Wait)
    return status;
  bool isFloat = kind == abi::Exchange::SumFloats;
  size_t count = bytes / (isFloat ? sizeof(float) : sizeof(double));
  int result = ranks->begin_sum(ranks, operands[1], count, isFloat ? INGOT_F32 : INGOT_F64);
  isSumming = result == 0;
  return checkRanks(result);
}

/// The body lies after the step that `begins` the loop, and before the one that does not.
ingot_status ingot_context::turnLoop(bool begins, const abi::Control &control, int64_t &next) {
  int64_t &steps = *static_cast<int64_t *>(operands[2]);
  steps = begins ? 0 : steps + 1;
  bool goes =
      *static_cast<uint8_t *>(operands[0]) != 0 && steps < *static_cast<int64_t *>(operands[1]);
  if (goes && steps >= control.most)
    return fail(INGOT_ERROR_LIMIT, "%s needs step %" PRId64 ", but the limit is %" PRId64,
                control.message, steps + 1, control.most);
  if (goes != begins)
    next = control.other + 1;
  return INGOT_OK;
}

ingot_status ingot_context::runStep(const abi::Variant &variant, int64_t &next,
                                    const abi::StepExtension &extension) {
  int64_t number = next++;
  const abi::Step &step = program().steps[number];
  for (int64_t i = 0; i < step.operandCount; ++i)
    operands[i] = static_cast<char *>(bases[step.operands[i].base]) + step.operands[i].offset;
  if (extension.kind == abi::StepKind::LibraryCall)
    return program().bridge->run(*library, number, operands.begin());
  if (extension.kind == abi::StepKind::Measure)
    return takeMeasure(rangesOf(program(), variant), *extension.control,
                       *static_cast<int64_t *>(operands[0]), sizeTable());
  if (extension.control)
    return turnLoop(extension.kind == abi::StepKind::Loop, *extension.control, next);
  int64_t units = extension.units == abi::noSlot ? step.units : sizeTable()[extension.units];
  int64_t grain = extension.grain == abi::noSlot ? step.grain : sizeTable()[extension.grain];
  if (extension.kind == abi::StepKind::Append)
    operands[1] = static_cast<char *>(operands[2]) + *static_cast<int64_t *>(operands[1]) * units;
  if (units > 0 && extension.kind == abi::StepKind::Kernel)
    launch(step.kernel, units, std::max<int64_t>(grain, 1));
  else if (units > 0 && operands[1] != operands[0])
    launch(copyBytes, units, abi::bytesWorthSharing);
  return rankCount() > 1 ? exchange(program().exchanges[number], units) : INGOT_OK;
}

ingot_status ingot_context::runSteps(const abi::Variant &variant,
                                     const ingot_run_options &options) {
  int64_t begin =
      options.pass == INGOT_PASS_BACKWARD ? variant.firstBackwardStep : variant.firstStep;
  int64_t end = options.pass == INGOT_PASS_FORWARD ? variant.firstBackwardStep : variant.endStep;
  double *seconds = options.step_seconds;
  if (seconds)
    std::fill(seconds + begin, seconds + end, 0);
  StandardFloatMode mode;
  ingot_status status = gpus ? program().gpu->bridge->begin(*gpus, variant) : INGOT_OK;
  for (int64_t next = begin; status == INGOT_OK && next < end;) {
    int64_t number = next;
    double start = seconds ? now() : 0;
    abi::StepExtension extension = extensionOfStep(program(), number);
    status = extension.kind == abi::StepKind::Gpu
                 ? program().gpu->bridge->run(*gpus, next, /*alone=*/seconds != nullptr)
                 : runStep(variant, next, extension);
    if (seconds)
      seconds[number] += now() - start;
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
