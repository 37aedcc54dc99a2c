#include "compiler/host/Timing.h"

#include "compiler/artifact/Manifest.h"
#include "compiler/host/SizeTrials.h"

#include "mlir/AsmParser/AsmParser.h"

#include <chrono>

namespace ingot {

using Clock = std::chrono::steady_clock;

static double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Expected<std::vector<double>> timeRuns(LoadedModel &model, double seconds, uint64_t seed) {
  // Reading the clock takes tens of nanoseconds, so very short runs are timed in groups.
  constexpr double shortestSample = 50e-6;
  constexpr size_t fewestSamples = 5;
  std::vector<double> samples;
  int64_t group = 1;
  bool isWarm = false;
  for (auto start = Clock::now();
       samples.size() < fewestSamples || secondsSince(start) < seconds;) {
    auto before = Clock::now();
    for (int64_t i = 0; i < group; ++i)
      if (Error error = model.run({.seed = seed}))
        return error;
    double taken = secondsSince(before);
    if (taken < shortestSample)
      group *= 2;
    else if (std::exchange(isWarm, true))
      samples.push_back(taken / static_cast<double>(group));
  }
  llvm::sort(samples);
  return samples;
}

/// The manifest counts a step's work at the bounds, and has a formula for other sizes.
static Error countWork(Job &job, Json &step) {
  const Json &formula = member(step, "work");
  if (!formula.is_string())
    return Error::success();
  if (Error error = readGraphs(job))
    return error;
  auto variant = step["variant"].get<size_t>();
  auto work = llvm::dyn_cast_if_present<SizesAttr>(
      mlir::parseAttribute(formula.get<std::string>(), job.graphs[0]->getContext()));
  if (!work || work.getSizes().size() != 2 || variant >= job.graphs.size())
    return makeError("{0} is damaged", joinPath(job.directory, manifestFileName));
  DimensionValues values = readDimensions(mainOf(*job.graphs[variant]), job.inputs);
  auto valueOf = [&](const Dimension &dimension) { return values[dimension.name]; };
  step["bytes"] = work.getSizes()[0].evaluate(valueOf);
  step["flops"] = static_cast<double>(work.getSizes()[1].evaluate(valueOf));
  return Error::success();
}

Expected<Json> timeSteps(Job &job, LoadedModel &model, double seconds, uint64_t seed) {
  Json steps = Json::array();
  std::vector<Json> variants = listVariants(model.manifest());
  for (auto [variant, described] : llvm::enumerate(variants))
    for (auto [number, step] : llvm::enumerate(described["steps"])) {
      step.update(Json{{"cpu", model.manifest()["cpu"]}, {"variant", variant}, {"number", number}});
      steps.push_back(step);
    }
  std::vector<double> stepSeconds(model.stepCount(), HUGE_VAL);
  auto start = Clock::now();
  do {
    if (Error error = model.run({.seed = seed, .step_seconds = stepSeconds.data()}))
      return error;
    for (auto [step, taken] : llvm::zip(steps, stepSeconds))
      step["ms"] = std::min(step.value("ms", HUGE_VAL), taken * 1e3);
  } while (secondsSince(start) < seconds);
  llvm::erase_if(steps.get_ref<Json::array_t &>(),
                 [](const Json &step) { return step.value("ms", HUGE_VAL) == HUGE_VAL; });
  for (Json &step : steps)
    if (Error error = countWork(job, step))
      return error;
  return steps;
}

double findParallelBound(const Json &steps, int64_t threads) {
  double alone = 0, together = 0;
  for (const Json &step : steps) {
    auto count = [&](const char *key) {
      return std::max<int64_t>(asInteger(member(step, key)).value_or(1), 1);
    };
    int64_t units = count("units"), used = std::clamp<int64_t>(units / count("grain"), 1, threads);
    double ms = step["ms"];
    alone += ms;
    together += ms * static_cast<double>(ceilDiv(units, used)) / static_cast<double>(units);
  }
  return together > 0 ? alone / together : 1;
}

} // namespace ingot
