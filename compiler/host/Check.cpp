#include "compiler/host/Check.h"

#include "compiler/driver/Quantization.h"
#include "compiler/host/Reference.h"
#include "compiler/host/Rounding.h"
#include "compiler/host/SizeTrials.h"
#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/SignatureEditor.h"

namespace ingot {
namespace {

constexpr llvm::StringLiteral probePrefix = "node:";

/// Rounding errors of the narrowest type in the graph, with room to add up.
double defaultTolerance(ModuleOp graph) {
  double tolerance = 1e-4;
  graph.walk([&](Operation *op) {
    SmallVector<Type> types(op->getResultTypes());
    if (auto stored = attr::weightType.get(op))
      types.push_back(stored.getValue());
    if (attr::allowsBf16.get(op))
      types.push_back(toType(DType::BF16, op->getContext()));
    for (Type type : types)
      if (findDType(type) == DType::F16 || findDType(type) == DType::BF16)
        tolerance = std::max(tolerance, dtypeOf(type) == DType::F16 ? 1e-2 : 5e-2);
  });
  return tolerance;
}

/// Makes every value that leaves its node a result too, in graph order. Returns their nodes.
std::vector<std::string> exposeNodes(func::FuncOp main) {
  DenseSet<Operation *> forward = findForwardOps(main);
  SignatureEditor signature(main);
  std::vector<std::string> nodes;
  Nesting nesting = findNestingByPlace(main.front());
  for (Operation &op : main.front().without_terminator()) {
    auto leavesNode = [&](Operation *user) { return user->getLoc() != op.getLoc(); };
    SmallVector<StringRef> names = getNodeNames(op.getLoc());
    if (names.empty() || nesting.contains(&op) || isa<LoopOp>(op) ||
        llvm::none_of(op.getUsers(), leavesNode))
      continue;
    bool isForward = forward.contains(&op);
    mlir::NamedAttrList port =
        makePortAttributes(main.getContext(), probePrefix + Twine(nodes.size()),
                           isForward ? Role::Output : Role::Gradient);
    attr::device.set(port, getRequestedDevice(op.getLoc()));
    signature.appendResult(op.getResult(0), port);
    nodes.push_back((isForward ? "node '" : "the gradient at node '") + names[0].str() + "'");
  }
  return nodes;
}

class Checker {
public:
  Checker(Job &job, const RunOptions &running, const CheckOptions &options,
          llvm::raw_ostream &report)
      : job(job), request(job.request), running(running), options(options), report(report) {}

  Error run() {
    job.compiler.findFunctionsWith([this](StringRef name) { return model->findSymbol(name); });
    if (Error error = readGraph())
      return error;
    if (Error error = loadModel(job, running).moveInto(model))
      return error;
    if (!running.dimensions.empty())
      if (Error error = makeUpInputs(job, *model, running))
        return error;
    bool hasInputs = !request.inputs.empty() || !running.dimensions.empty();
    if (Error error = hasInputs ? checkOnInputs() : checkVariants())
      return error;
    report << llvm::formatv("ok: within {0:e0} of the reference interpreter\n", largestTolerance);
    return Error::success();
  }

private:
  using Differences = std::vector<std::pair<std::string, Difference>>;

  Error checkOnInputs() {
    for (const auto &graph : job.graphs)
      if (func::FuncOp main = mainOf(*graph); takesInputs(main, job.inputs))
        return check(*graph, readDimensions(main, job.inputs));
    if (model->hasRanges())
      if (Error error = model->bind(job.inputs, inputsName()))
        return error;
    return makeError("{0}: a check needs inputs of shapes that were compiled", inputsName());
  }

  Error checkVariants() {
    for (auto [variant, graph] : llvm::enumerate(job.graphs)) {
      SizeTrials trials = listSizeTrials(mainOf(*graph));
      if (trials.chosen.empty())
        return makeError("{0}: found no sizes that meet the graph's requirements; add --inputs",
                         request.source);
      for (const DimensionValues &dimensions : trials.chosen) {
        if (Error error = makeUpInputs(job, *model, running.seed, variant, dimensions))
          return error;
        if (Error error = check(*graph, dimensions))
          return error;
      }
      if (trials.skipped)
        report << formatDimensions(*trials.skipped)
               << ": left out, since the interpreter would take too long; --at checks any sizes\n";
    }
    return Error::success();
  }

  Error check(ModuleOp graph, const DimensionValues &dimensions) {
    std::string where = dimensions.empty() ? "" : formatDimensions(dimensions);
    auto explain = [&](Error error) {
      return where.empty() || !error
                 ? std::move(error)
                 : makeError("{0}\n  note: with {1}", llvm::toString(std::move(error)), where);
    };
    Expected<Differences> differences = compare(graph, dimensions);
    if (!differences)
      return explain(differences.takeError());
    bool agrees = true;
    for (const auto &[name, difference] : *differences) {
      agrees &= difference.error <= tolerance;
      report << where << (where.empty() ? "" : ": ")
             << llvm::formatv("{0}: error {1:e1} of the largest value{2}\n", name, difference.error,
                              difference.error <= tolerance ? "" : "; " + difference.worst);
    }
    return explain(agrees ? compareWithFloats(graph, dimensions, where)
                          : findFirstNode(graph, dimensions));
  }

  /// The reference above has the same codes, so it does not show what they cost.
  Error compareWithFloats(ModuleOp graph, const DimensionValues &dimensions, StringRef where) {
    mlir::OwningOpRef<ModuleOp> floats = graph.clone();
    if (!undoQuantization(mainOf(*floats)))
      return Error::success();
    specialize(mainOf(*floats), dimensions);
    FailureOr<NamedTensors> expected = runReference(*floats, job.inputs, job.weights, running.seed);
    if (failed(expected))
      return job.compiler.takeError();
    for (const auto &[name, actual] : model->results()) {
      RelativeError error;
      for (auto [got, wanted] : llvm::zip(actual.reals(), expected->lookup(name).reals()))
        error.add(got, wanted);
      report << where << (where.empty() ? "" : ": ")
             << llvm::formatv("{0}: --weights causes a relative RMS error of {1:f2}%\n", name,
                              error.percent());
    }
    return Error::success();
  }

  StringRef inputsName() const { return request.inputs.empty() ? request.source : request.inputs; }

  Error readGraph() {
    if (!job.graphs.empty())
      return Error::success();
    if (Error error = readGraphs(job))
      return error;
    auto main = job.graphs.front()->lookupSymbol<func::FuncOp>(mainName);
    auto isStored = [](BlockArgument argument) { return Port::ofArgument(argument).isStored(); };
    if (request.params.empty() && llvm::any_of(main.getArguments(), isStored))
      return makeError("checking {0} needs the weights that it was compiled from; add --params",
                       job.directory);
    return job.checkFiles(job.graphs);
  }

  Expected<Differences> compare(ModuleOp graph, const DimensionValues &dimensions) {
    if (Error error = runTwice())
      return error;
    mlir::OwningOpRef<ModuleOp> fixed = graph.clone();
    if (!dimensions.empty())
      specialize(mainOf(*fixed), dimensions);
    FailureOr<NamedTensors> expected = runReference(*fixed, job.inputs, job.weights, running.seed);
    if (failed(expected))
      return job.compiler.takeError();

    if (Error error =
            options.tolerance > 0 ? Error::success() : allowForRounding(*fixed, *expected))
      return error;

    // A gradient that should be zero, as for a bias before BatchNorm, is all rounding error.
    auto isGradient = [](StringRef name) { return name.starts_with("grad."); };
    double gradientScale = options.leastScale;
    for (const auto &[name, tensor] : *expected)
      if (isGradient(name))
        gradientScale = std::max(gradientScale, largestMagnitude(tensor) / 100);
    Differences differences;
    for (const auto &[name, actual] : model->results())
      differences.emplace_back(name,
                               measure(actual, expected->lookup(name),
                                       isGradient(name) ? gradientScale : options.leastScale));
    return differences;
  }

  /// Sets the tolerance for one run. Codes that may round otherwise are compared as numbers.
  Error allowForRounding(ModuleOp fixed, const NamedTensors &expected) {
    constexpr double margin = 3;
    tolerance = defaultTolerance(fixed);
    for (const auto &variation : varyRounding(fixed)) {
      FailureOr<NamedTensors> other =
          runReference(*variation, job.inputs, job.weights, running.seed);
      if (failed(other))
        return job.compiler.takeError();
      comparesCodes = true;
      for (const auto &[name, tensor] : *other)
        if (double change = measure(tensor, expected.lookup(name), options.leastScale).error;
            std::isfinite(change))
          tolerance = std::max(tolerance, margin * change);
    }
    largestTolerance = std::max(largestTolerance, tolerance);
    return Error::success();
  }

  Difference measure(const Tensor &actual, const Tensor &expected, double leastScale) const {
    bool areCodes = comparesCodes && isByte(expected.dtype()) && actual.dtype() == expected.dtype();
    return areCodes ? measureDifference(actual.converted(DType::F32),
                                        expected.converted(DType::F32), leastScale)
                    : measureDifference(actual, expected, leastScale);
  }

  /// Runs as one call and as two, on memory filled with different bytes, and expects equal bits.
  Error runTwice() {
    if (Error error = model->bind(job.inputs, inputsName()))
      return error;
    model->poison(0xFF);
    if (Error error = model->run({.seed = running.seed}))
      return error;
    std::map<std::string, std::string> first;
    for (const auto &[name, tensor] : model->results())
      first[name].assign(tensor.data(), tensor.byteSize());

    model->poison(0x7B);
    if (Error error = model->bind(job.inputs, inputsName()))
      return error;
    for (ingot_pass pass : {INGOT_PASS_FORWARD, INGOT_PASS_BACKWARD})
      if (Error error = model->run({.pass = pass, .seed = running.seed}))
        return error;
    for (const auto &[name, tensor] : model->results())
      if (first[name] != StringRef(tensor.data(), tensor.byteSize()))
        return makeError("{0}: '{1}' differs between two runs on the same inputs", request.source,
                         name);
    return Error::success();
  }

  /// Compiles the graph again with every node's value as an output.
  Error findFirstNode(ModuleOp graph, const DimensionValues &dimensions) {
    std::vector<std::string> nodes = exposeNodes(graph.lookupSymbol<func::FuncOp>(mainName));
    Expected<TemporaryDirectory> scratch = TemporaryDirectory::create();
    if (!scratch)
      return scratch.takeError();
    job.directory = scratch->path();
    if (Error error = job.compiler.compile(graph, job.weights, job.directory))
      return error;
    if (Error error = loadModel(job, running).moveInto(model))
      return error;
    Expected<Differences> differences = compare(graph, dimensions);
    if (!differences)
      return differences.takeError();
    for (const auto &[name, difference] : *differences) {
      StringRef number = name;
      if (size_t node = 0; number.consume_front(probePrefix) && !number.getAsInteger(10, node) &&
                           node < nodes.size() && difference.error > tolerance)
        return makeError("{0}: {1} is the first to differ from the reference interpreter: {2}",
                         request.source, nodes[node], difference.worst);
    }
    return makeError(
        "{0}: the outputs differ from the reference interpreter, but no node does when "
        "compiled again with all of them stored: {1}",
        request.source,
        request.namesArtifact() ? "the artifact may be from other weights"
                                : "the cause is in folding, fusion or memory reuse");
  }

  Job &job;
  const Request &request;
  const RunOptions &running;
  const CheckOptions &options;
  llvm::raw_ostream &report;
  double tolerance = options.tolerance, largestTolerance = tolerance;
  bool comparesCodes = false;
  std::unique_ptr<LoadedModel> model;
};

} // namespace

Error check(Job &job, const RunOptions &running, const CheckOptions &options,
            llvm::raw_ostream &report) {
  return Checker(job, running, options, report).run();
}

} // namespace ingot
