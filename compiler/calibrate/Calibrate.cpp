#include "compiler/calibrate/Calibrate.h"

#include "compiler/calibrate/Layers.h"
#include "compiler/calibrate/Samples.h"
#include "compiler/calibrate/Trial.h"
#include "ops/compose/Idioms.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/adapt/Passes.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/LayerCost.h"
#include "passes/simplify/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/IntEqClasses.h"

#include <cmath>

namespace ingot {
namespace {

constexpr llvm::StringLiteral measuredPrefix = "calibration:measured.",
                              switchesName = "calibration:switches";

/// The keys of layers.
using Keys = ArrayRef<Attribute>;

class Calibration {
public:
  Calibration(Job &job, Samples samples, SmallVector<CpuAttr> cpus)
      : job(job), samples(std::move(samples)), cpus(std::move(cpus)),
        keepsPairsSafe(llvm::any_of(
            this->cpus, [](CpuAttr cpu) { return cpu.getByteDot() == ByteDot::Pairs; })) {}

  Error run() {
    for (const auto &graph : job.graphs)
      if (Error error = runPass(*graph, createFoldBatchNormPass()))
        return error;
    findCandidates();
    if (candidates.empty()) {
      job.compiler.note(
          "--precision int8: no layer would be faster on its device, so all stay in float");
      return Error::success();
    }
    if (Error error = measure())
      return error;
    Expected<double> reached = measureError(candidates);
    if (reached && *reached > allowed())
      reached = keepHarmfulLayers();
    if (!reached)
      return reached.takeError();
    job.compiler.note(describe(*reached));
    job.compiler.origins.areCalibrated = !chosen().empty();
    for (const auto &graph : job.graphs)
      if (Error error = quantize(*graph, chosen()))
        return error;
    return Error::success();
  }

private:
  double allowed() const { return job.request.maxError.value_or(HUGE_VAL); }
  Keys chosen() const { return Keys(candidates).drop_front(keptInFloat); }

  Error runPass(ModuleOp graph, std::unique_ptr<mlir::Pass> pass) {
    mlir::PassManager passes(graph.getContext());
    passes.addNestedPass<func::FuncOp>(std::move(pass));
    if (failed(passes.run(graph)))
      return job.compiler.takeError();
    eraseDeadOps(mainOf(graph).front());
    return Error::success();
  }

  cpu::LayerCost costOf(Operation *op, CpuAttr cpu) const {
    return cpu::LayerCost::of(op, cpu, !job.request.compile.strictMath);
  }

  static bool isOnGpu(const Layer &layer) { return getIntendedDevice(layer.op).isGpu(); }

  bool gains(const Layer &layer) const {
    // A GPU pads each sum of bytes to 16 terms.
    constexpr int64_t shortestOnGpu = 32;
    if (isOnGpu(layer))
      return layer.depth().typical() >= shortestOnGpu;
    return llvm::all_of(cpus, [&](CpuAttr cpu) { return costOf(layer.op, cpu).gains(); });
  }

  /// A weight is stored once, so all its layers are quantised or none. It must gain on each CPU
  /// and in each variant.
  void findCandidates() {
    DenseSet<Attribute> losing;
    for (const auto &graph : job.graphs)
      for (const Layer &layer : listLayers(mainOf(*graph)))
        if (!gains(layer))
          losing.insert(layer.key);
    for (const Layer &layer : listLayers(mainOf(samples.graph)))
      if (names.try_emplace(layer.key, llvm::join(getNodeNames(layer.op->getLoc()), "+")).second &&
          !losing.contains(layer.key))
        candidates.push_back(layer.key);
  }

  static SmallVector<Layer> listAmong(ModuleOp graph, Keys keys) {
    DenseSet<Attribute> wanted(llvm::from_range, keys);
    return llvm::filter_to_vector(listLayers(mainOf(graph)),
                                  [&](const Layer &layer) { return wanted.contains(layer.key); });
  }

  /// Its further inputs and outputs are no samples of a batch.
  mlir::OwningOpRef<ModuleOp> copyGraph() const {
    ModuleOp copy = ModuleOp(samples.graph).clone();
    attr::batchSize.remove(mainOf(copy));
    return copy;
  }

  /// Layers with one weight need one scale, and those with one input should share its codes.
  void groupLayers(ArrayRef<Layer> layers) {
    llvm::IntEqClasses classes(layers.size());
    DenseMap<std::pair<Value, int64_t>, unsigned> firstReaders;
    for (auto [number, layer] : llvm::enumerate(layers)) {
      classes.join(number, groups.try_emplace(layer.key, number).first->second);
      std::pair input(skipReshapes(layer.input()), sizesOf(layer.input()).back().constant());
      classes.join(number, firstReaders.try_emplace(input, number).first->second);
    }
    classes.compress();
    for (auto &[key, group] : groups)
      group = classes[group];
    statistics.resize(classes.getNumClasses());
  }

  /// Runs the float model, for its outputs and the statistics of each layer's input.
  Error measure() {
    mlir::OwningOpRef<ModuleOp> graph = copyGraph();
    SmallVector<Layer> layers = listAmong(*graph, candidates);
    groupLayers(layers);
    auto nameOf = [](size_t number) { return (measuredPrefix + Twine(number)).str(); };
    {
      SignatureEditor signature(mainOf(*graph));
      for (auto [number, layer] : llvm::enumerate(layers)) {
        OpBuilder builder(layer.op);
        ExprBuilder b(builder, layer.op->getLoc());
        signature.appendResult(
            ChannelStatistics::measure(b, layer),
            makePortAttributes(graph->getContext(), nameOf(number), Role::Output));
      }
    }
    Expected<std::unique_ptr<Trial>> trial = Trial::compile(job, *graph, "measure ranges");
    if (!trial)
      return trial.takeError();
    return (*trial)->run(samples.runs, [&](size_t run, const NamedTensors &outputs) -> Error {
      for (auto [number, layer] : llvm::enumerate(layers)) {
        Tensor measured = outputs.lookup(nameOf(number));
        if (!llvm::all_of(measured.reals(), [](double x) { return std::isfinite(x); }))
          return makeError("{0}: in run {1}, '{2}' reads values that are not finite",
                           job.request.samples, run, names.lookup(layer.key));
        statistics[groups.at(layer.key)].add(measured);
      }
      expected.push_back(outputs);
      expected.back().remove_if(
          [](const auto &output) { return StringRef(output.first).starts_with(measuredPrefix); });
      return Error::success();
    });
  }

  /// With `switches`, each layer is there in both forms, and element i says which `keys[i]` takes.
  Error quantize(ModuleOp graph, Keys keys, Value switches = {}) {
    LayerQuantizer quantizer(keepsPairsSafe);
    for (const Layer &layer : listAmong(graph, keys)) {
      OpBuilder builder(layer.op->getNextNode());
      ExprBuilder b(builder, layer.op->getLoc());
      auto readers = llvm::to_vector(llvm::make_pointer_range(layer.op->getUses()));
      Expr result = quantizer.build(b, layer, statistics[groups.at(layer.key)]);
      if (switches)
        result = select(unstack(b(switches), 0, llvm::find(keys, layer.key) - keys.begin()), result,
                        b(layer.op->getResult(0)));
      if (b.failed())
        return job.compiler.takeError();
      for (OpOperand *reader : readers)
        reader->set(result);
    }
    if (!switches)
      quantizer.shareImages();
    return runPass(graph, createUseIntegersPass());
  }

  Expected<double> measureError(Keys keys) {
    if (keys.empty())
      return 0;
    mlir::OwningOpRef<ModuleOp> graph = copyGraph();
    if (Error error = quantize(*graph, keys))
      return error;
    Expected<std::unique_ptr<Trial>> trial = Trial::compile(job, *graph, "measure the error");
    return trial ? (*trial)->measureError(samples.runs, expected) : trial.takeError();
  }

  /// Sorts the candidates by the error that each causes alone, and finds how many must stay in
  /// float. One model with a switch for each layer serves all these runs.
  Error rankLayers() {
    constexpr size_t runsForRanking = 8;
    const SmallVector<Attribute> order = candidates;
    Tensor switches(DType::Bool, std::ssize(order));
    mlir::OwningOpRef<ModuleOp> graph = copyGraph();
    MLIRContext *context = graph->getContext();
    Value argument = SignatureEditor(mainOf(*graph))
                         .appendArgument(switches.type(context),
                                         makePortAttributes(context, switchesName, Role::Input),
                                         graph->getLoc());
    if (Error error = quantize(*graph, order, argument))
      return error;
    std::unique_ptr<Trial> trial;
    if (Error error = Trial::compile(job, *graph, "rank the layers").moveInto(trial))
      return error;
    trial->settings[switchesName.str()] = switches;
    auto errorWith = [&](Keys keys, size_t runs) {
      for (int64_t i = 0; i < switches.size(); ++i)
        switches.setInteger(i, llvm::is_contained(keys, order[i]));
      return trial->measureError(ArrayRef(samples.runs).take_front(runs), expected);
    };

    DenseMap<Attribute, double> harm;
    for (auto [number, key] : llvm::enumerate(order)) {
      trial->purpose = llvm::formatv("rank layer {0} of {1}", number + 1, order.size());
      if (Error error = errorWith(key, runsForRanking).moveInto(harm[key]))
        return error;
    }
    llvm::stable_sort(candidates, [&](Attribute x, Attribute y) { return harm[x] > harm[y]; });
    keptInFloat = 1;
    for (size_t enough = order.size(); keptInFloat < enough;) {
      size_t middle = (keptInFloat + enough) / 2;
      trial->purpose = llvm::formatv("keep {0} layers in float", middle);
      Expected<double> error = errorWith(Keys(candidates).drop_front(middle), samples.runs.size());
      if (!error)
        return error.takeError();
      if (*error <= allowed())
        enough = middle;
      else
        keptInFloat = middle + 1;
    }
    return Error::success();
  }

  /// The real model has the last word, since it rounds a little otherwise than that with switches.
  Expected<double> keepHarmfulLayers() {
    if (Error error = rankLayers())
      return error;
    for (size_t more = 1;; more *= 2) {
      Expected<double> reached = measureError(chosen());
      if (!reached || *reached <= allowed())
        return reached;
      keptInFloat = std::min(keptInFloat + more, candidates.size());
    }
  }

  double estimateGain() const {
    DenseSet<Operation *> quantized;
    for (const Layer &layer : listAmong(samples.graph, chosen()))
      quantized.insert(layer.op);
    double before = 0, after = 0;
    for (Operation *op : findRunTimeWork(mainOf(samples.graph), DeviceKind::Cpu)) {
      cpu::LayerCost cost = isa<MatmulOp, ConvOp>(op) ? costOf(op, cpus[0]) : cpu::LayerCost();
      before += cost.inFloats;
      after += quantized.contains(op) ? cost.inBytes : cost.inFloats;
    }
    return before / after;
  }

  std::string describe(double error) const {
    std::string text = llvm::formatv(
        "--precision int8: quantised {0} of {1} layers. On {2} samples the outputs have a relative "
        "RMS error of {3:f2}%",
        chosen().size(), names.size(), samples.count, 100 * error);
    if (llvm::none_of(listLayers(mainOf(samples.graph)), isOnGpu))
      text +=
          llvm::formatv(". The products are expected to be {0:f1} times as fast", estimateGain());
    auto list = [&](StringRef reason, function_ref<bool(Attribute)> applies) {
      SmallVector<std::string> kept;
      for (const auto &[key, name] : names)
        if (applies(key))
          kept.push_back("'" + name + "'");
      if (!kept.empty())
        text += ("\n  kept in float " + reason + ": " + llvm::join(kept, ", ")).str();
    };
    list("for --max-error", [&](Attribute key) {
      return llvm::is_contained(Keys(candidates).take_front(keptInFloat), key);
    });
    list("since int8 would be no faster",
         [&](Attribute key) { return !llvm::is_contained(candidates, key); });
    return text;
  }

  Job &job;
  Samples samples;
  SmallVector<CpuAttr> cpus;
  bool keepsPairsSafe;
  /// Of all the layers.
  llvm::MapVector<Attribute, std::string> names;
  /// The layers that would gain, and how many of the first are too harmful.
  SmallVector<Attribute> candidates;
  size_t keptInFloat = 0;
  /// Which statistics each candidate has.
  DenseMap<Attribute, unsigned> groups;
  std::vector<ChannelStatistics> statistics;
  /// The float model's outputs in each run.
  std::vector<NamedTensors> expected;
};

} // namespace

Error calibrate(Job &job) {
  const CompileOptions &options = job.request.compile;
  Expected<Samples> samples = Samples::read(job.request.samples, job.graphs);
  if (!samples)
    return samples.takeError();
  Expected<std::vector<std::string>> names =
      cpu::Target::choose(options.target, options.cpus, {.bytes = true});
  if (!names)
    return names.takeError();
  auto cpus = llvm::map_to_vector(*names, [&](StringRef name) {
    return llvm::cantFail(cpu::Target::lookUp(name, {.bytes = true}))
        .describe(samples->graph.getContext());
  });
  return Calibration(job, std::move(*samples), std::move(cpus)).run();
}

} // namespace ingot
