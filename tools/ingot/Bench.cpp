#include "compiler/artifact/Manifest.h"
#include "tools/ingot/Job.h"

#include <chrono>

namespace ingot {
namespace {

using Clock = std::chrono::steady_clock;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The seconds that each sample took for one run, in ascending order.
Expected<std::vector<double>> timeRuns(LoadedModel &model, const Arguments &arguments) {
  // Reading the clock takes tens of nanoseconds, so very short runs are timed in groups.
  constexpr double shortestSample = 50e-6;
  constexpr size_t fewestSamples = 5;
  std::vector<double> samples;
  int64_t group = 1;
  bool isWarm = false;
  for (auto start = Clock::now();
       samples.size() < fewestSamples || secondsSince(start) < arguments.seconds;) {
    auto before = Clock::now();
    for (int64_t i = 0; i < group; ++i)
      if (Error error = model.run({.seed = arguments.seed}))
        return error;
    double seconds = secondsSince(before);
    if (seconds < shortestSample)
      group *= 2;
    else if (std::exchange(isWarm, true))
      samples.push_back(seconds / static_cast<double>(group));
  }
  llvm::sort(samples);
  return samples;
}

/// The manifest's steps that ran, each with the least time that it took in `ms`.
Expected<Json> timeSteps(LoadedModel &model, const Arguments &arguments) {
  Json steps = Json::array();
  std::vector<Json> variants = listVariants(model.manifest());
  for (auto [variant, described] : llvm::enumerate(variants))
    for (auto [number, step] : llvm::enumerate(described["steps"])) {
      step.update(Json{{"cpu", model.manifest()["cpu"]}, {"variant", variant}, {"number", number}});
      steps.push_back(step);
    }
  std::vector<double> seconds(model.stepCount(), HUGE_VAL);
  auto start = Clock::now();
  do {
    if (Error error = model.run({.seed = arguments.seed, .step_seconds = seconds.data()}))
      return error;
    for (auto [step, taken] : llvm::zip(steps, seconds))
      step["ms"] = std::min(step.value("ms", HUGE_VAL), taken * 1e3);
  } while (secondsSince(start) < arguments.seconds);
  llvm::erase_if(steps.get_ref<Json::array_t &>(),
                 [](const Json &step) { return step.value("ms", HUGE_VAL) == HUGE_VAL; });
  return steps;
}

void printProfile(llvm::raw_ostream &out, std::vector<Json> steps) {
  llvm::stable_sort(steps, [](const Json &a, const Json &b) { return a["ms"] > b["ms"]; });
  double total = 0;
  for (const Json &step : steps)
    total += step["ms"].get<double>();
  out << "\n       ms   share  GFLOP/s    GB/s  kernel               nodes\n";
  for (const Json &step : steps) {
    double ms = step["ms"];
    out << llvm::formatv("{0,9:f4} {1,7:p1} {2,8:f1} {3,7:f1}  {4,-20} {5}\n", ms, ms / total,
                         step["flops"].get<double>() / ms / 1e6,
                         step["bytes"].get<double>() / ms / 1e6, step["name"].get<std::string>(),
                         llvm::join(step["nodes"].get<std::vector<std::string>>(), ", "));
  }
}

/// The Trace Event format that Chrome and Perfetto open.
Json makeTrace(const Json &steps) {
  Json events = Json::array();
  double microseconds = 0;
  for (const Json &step : steps) {
    double duration = step["ms"].get<double>() * 1e3;
    events.push_back({{"name", step["name"]},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", 0},
                      {"ts", microseconds},
                      {"dur", duration},
                      {"args", step}});
    microseconds += duration;
  }
  return {{"traceEvents", events}};
}

} // namespace

Error benchCommand(const Arguments &arguments) {
  Job job(arguments);
  if (Error error = job.prepare())
    return error;
  Expected<std::unique_ptr<LoadedModel>> model = job.load();
  if (!model)
    return model.takeError();
  Expected<std::vector<double>> samples = timeRuns(**model, arguments);
  if (!samples)
    return samples.takeError();
  double least = samples->front() * 1e3, median = (*samples)[samples->size() / 2] * 1e3;
  Json report{{"min_ms", least}, {"median_ms", median}, {"samples", samples->size()}};

  if (arguments.profile || !arguments.trace.empty())
    if (Error error = timeSteps(**model, arguments).moveInto(report["steps"]))
      return error;
  if (arguments.json) {
    llvm::outs() << report.dump(1) << "\n";
  } else {
    llvm::outs() << llvm::formatv("min {0:f4} ms, median {1:f4} ms, over {2} samples\n", least,
                                  median, samples->size());
    if (arguments.profile)
      printProfile(llvm::outs(), report["steps"].get<std::vector<Json>>());
  }
  if (arguments.trace.empty())
    return Error::success();
  return writeFile(arguments.trace,
                   [&](llvm::raw_ostream &out) { out << makeTrace(report["steps"]).dump(); });
}

} // namespace ingot
