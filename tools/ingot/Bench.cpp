#include "compiler/host/Timing.h"
#include "tools/ingot/Commands.h"

namespace ingot {
namespace {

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
  if (Error error = prepare(job, arguments))
    return error;
  Expected<std::unique_ptr<LoadedModel>> model = loadWithInputs(job, arguments.run);
  if (!model)
    return model.takeError();
  Expected<std::vector<double>> samples = timeRuns(**model, arguments.seconds, arguments.run.seed);
  if (!samples)
    return samples.takeError();
  double least = samples->front() * 1e3, median = (*samples)[samples->size() / 2] * 1e3;
  Json report{{"min_ms", least}, {"median_ms", median}, {"samples", samples->size()}};
  std::string sizes;
  for (const auto &[name, input] : job.inputs) {
    if (!(*model)->hasRanges() || !(*model)->reads(name))
      continue;
    report["shapes"][name] = input.shape().vec();
    sizes += (sizes.empty() ? ", for " : ", ") + name + " " + formatShape(input.shape());
  }

  if (arguments.profile || !arguments.trace.empty())
    if (Error error = timeSteps(job, **model, arguments.seconds, arguments.run.seed)
                          .moveInto(report["steps"]))
      return error;
  std::string bounds;
  if (arguments.profile && arguments.run.threads == 1 &&
      llvm::any_of(report["steps"], [](const Json &step) { return step.contains("units"); })) {
    for (int64_t threads : {2, 4, 8, 16, 32, 64}) {
      double bound = findParallelBound(report["steps"], threads);
      report["parallel_bound"][std::to_string(threads)] = bound;
      bounds += llvm::formatv("{0}{1:f1} on {2}", bounds.empty() ? "" : ", ", bound, threads);
    }
  }
  if (arguments.json) {
    llvm::outs() << report.dump(1) << "\n";
  } else {
    llvm::outs() << llvm::formatv("min {0:f4} ms, median {1:f4} ms, over {2} samples{3}\n", least,
                                  median, samples->size(), sizes);
    if (!bounds.empty())
      llvm::outs() << "parallel bound, not a measurement: " << bounds << " threads\n";
    if (arguments.profile)
      printProfile(llvm::outs(), report["steps"].get<std::vector<Json>>());
  }
  if (arguments.trace.empty())
    return Error::success();
  return writeFile(arguments.trace,
                   [&](llvm::raw_ostream &out) { out << makeTrace(report["steps"]).dump(); });
}

} // namespace ingot
