#include "compiler/driver/Compiler.h"

#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Linker.h"
#include "compiler/artifact/StoredIR.h"
#include "compiler/driver/Formats.h"
#include "compiler/driver/Narrowing.h"
#include "compiler/driver/Quantization.h"
#include "passes/adapt/StatePattern.h"
#include "passes/simplify/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot {
namespace {

std::string describeDiagnostic(mlir::Diagnostic &diagnostic) {
  return describeAt(diagnostic.getLocation(), diagnostic.str());
}

/// All variants' kernels go into one object file.
void addSuffixToKernels(ModuleOp planned, size_t variant) {
  auto renamed = [&](StringRef name) { return (name + "_v" + Twine(variant)).str(); };
  for (auto launch : planned.lookupSymbol<func::FuncOp>(planName).getOps<plan::LaunchOp>())
    launch.setKernel(renamed(launch.getKernel()));
  for (auto function : planned.getOps<func::FuncOp>())
    if (!llvm::is_contained({mainName, planName, prepareName}, function.getName()))
      function.setName(renamed(function.getName()));
}

/// The label of an added loss is no variable of the graph.
void moveLabel(ImportOptions &import, AddLossPassOptions &loss) {
  std::string name = train::label.str();
  if (const Tensor *sample = findArray(import.samples, name)) {
    import.shapes.try_emplace(name, sample->shape());
    import.dtypes.try_emplace(name, sample->dtype());
  }
  loss.labelShape = llvm::map_to_vector(import.shapes[name], [](const Size &size) {
    return size.fixed().value_or(ShapedType::kDynamic);
  });
  loss.labelType = import.dtypes.contains(name) ? nameOf(import.dtypes[name]) : "";
  import.shapes.erase(name);
  import.dtypes.erase(name);
}

Error checkCombination(const CompileOptions &options) {
  bool differentiates = options.differentiates();
  if (differentiates && !options.state.empty())
    return makeError("--state does not combine with gradients or training");
  if (differentiates && options.weightBits() > 0)
    return makeError("--weights {0} does not combine with gradients or training",
                     options.weightType);
  if (options.precision == "f32")
    return Error::success();
  const std::pair<bool, std::string> others[] = {
      {differentiates, "gradients or training"},
      {options.usesOneDnn(), "--backend onednn"},
      {options.weightBits() > 0, "--weights " + options.weightType}};
  for (const auto &[isAsked, other] : others)
    if (isAsked)
      return makeError("--precision {0} does not combine with {1}", options.precision, other);
  return Error::success();
}

cpu::NarrowProducts findNarrowProducts(ArrayRef<ModuleOp> graphs) {
  cpu::NarrowProducts narrow{.bf16 = attr::allowsBf16.get(mainOf(graphs[0])) != nullptr};
  for (ModuleOp graph : graphs)
    for (Operation &op : mainOf(graph).front())
      narrow.bytes |= isa<RoundBlocksOp>(op) ||
                      (op.hasTrait<IsContraction>() && isByte(dtypeOf(op.getOperand(0))));
  return narrow;
}

/// For a graph that has not been placed yet.
void moveToCpu(func::FuncOp main) {
  auto host = DeviceAttr::get(main.getContext(), DeviceKind::Cpu, 0);
  for (BlockArgument argument : main.getArguments()) {
    argument.setLoc(withDevice(argument.getLoc(), host));
    main.removeArgAttr(argument.getArgNumber(), attr::device.name);
  }
  for (unsigned result = 0; result < main.getNumResults(); ++result)
    main.removeResultAttr(result, mlir::StringAttr::get(main.getContext(), attr::device.name));
  for (Operation &op : main.front())
    op.setLoc(withDevice(op.getLoc(), host));
}

mlir::DialectRegistry makeRegistry() {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

} // namespace

Compiler::Compiler(std::string source, CompileOptions options)
    : source(std::move(source)), options(std::move(options)),
      context(makeRegistry(), MLIRContext::Threading::DISABLED) {
  context.printOpOnDiagnostic(false);
  if (CompileOptions &own = this->options; !own.updates.optimizer.empty()) {
    own.grad = {"params"};
    own.loss.kind = addsLoss() ? own.loss.kind : "heads";
    own.loss.reportsAccuracy = false;
  }
  context.getDiagEngine().registerHandler([this](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Remark) {
      note(this->source + ": " + describeDiagnostic(diagnostic));
      return;
    }
    std::string text = describeDiagnostic(diagnostic);
    for (mlir::Diagnostic &note : diagnostic.getNotes())
      text += "\n  note: " + describeDiagnostic(note);
    // Each variant may fail alike.
    if (!StringRef(diagnostics).ends_with(text))
      diagnostics += (diagnostics.empty() ? "" : "\n") + text;
  });
}

Compiler::~Compiler() = default;

Error Compiler::takeError() {
  return makeError("{0}: {1}", source, std::exchange(diagnostics, ""));
}

void Compiler::findFunctionsWith(std::function<void *(StringRef)> find) {
  context.getOrLoadDialect<IngotDialect>()->findFunction = std::move(find);
}

void Compiler::note(StringRef text) {
  // Each variant may give the same.
  if (onNote && notes.insert(text).second)
    onNote(text);
}

void Compiler::begin(StringRef step) {
  if (onStep)
    onStep(step);
}

bool Compiler::stopsAfter(Step step, function_ref<void(llvm::raw_ostream &)> print) {
  stopped = nameOf(step) == emitAfter;
  if (stopped)
    print(*emitted << (std::exchange(hasPrinted, true) ? moduleSeparator : ""));
  return stopped;
}

LogicalResult Compiler::runSteps(ArrayRef<ModuleOp> variants, Step first, Step last) {
  for (Step step :
       llvm::enum_seq_inclusive(first, last, llvm::force_iteration_on_noniterable_enum)) {
    begin(nameOf(step));
    if (failed(runPasses(step, variants, options)))
      return failure();
    for (ModuleOp module : variants)
      stopsAfter(step, [&](llvm::raw_ostream &out) { printWithLocations(out, module); });
    if (stopped)
      break;
  }
  return success();
}

Expected<mlir::OwningOpRef<ModuleOp>> Compiler::importGraph(StringRef text, ImportOptions import) {
  if (Error error = checkCombination(options))
    return error;
  import.isState = [&](StringRef name) {
    return llvm::any_of(options.state,
                        [&](StringRef it) { return StatePattern(it).matchesInput(name); });
  };
  import.differentiated = options.grad;
  llvm::append_range(import.differentiated, options.gradAdd);
  for (StringRef entry : options.devices)
    if (entry.contains('='))
      import.groups.push_back(entry.rsplit('=').first.str());
  import.keepsLabels |= addsLoss() ? options.loss.kind == "heads" : !import.differentiated.empty();
  import.training |= !options.updates.optimizer.empty();
  import.writesOutLoops |=
      options.differentiates() || addsLoss() || !options.updates.optimizer.empty();
  if (options.addsLabel())
    moveLabel(import, options.loss);
  import.onValueRead = [&](StringRef name) {
    if (const Tensor *weight = findArray(import.weights, name.str()))
      origins.compiledIn[name.str()] = *weight;
  };
  mlir::OwningOpRef<ModuleOp> module = readGraph(&context, text, import);
  if (!module)
    return takeError();
  Narrowing::adoptRanges(mainOf(*module), import);
  Narrowing narrowing;
  bool hasRanges = Narrowing::hasRanges(import);
  constexpr int mostRounds = 4;
  for (int round = 0; round < mostRounds && Narrowing::hasRanges(import); ++round) {
    Expected<mlir::OwningOpRef<ModuleOp>> draft = inferGraph(text, import);
    if (!draft)
      return draft;
    FailureOr<bool> knowsMore = narrowing.learn(mainOf(**draft), import);
    if (failed(knowsMore))
      return takeError();
    if (!*knowsMore)
      break;
  }

  if (hasRanges)
    module = readGraph(&context, text, import);
  if (!module || failed(runSteps(*module, Step::Import, Step::Infer)) ||
      (!stopped && hasRanges && failed(narrowing.record(mainOf(*module)))) ||
      (!stopped && failed(runSteps(*module, Step::Adapt, Step::Differentiate))))
    return takeError();
  if (DType stored = parseDType(options.weightType).value_or(DType::F32);
      stored == DType::F16 || stored == DType::BF16)
    attr::weightType.set(mainOf(*module), mlir::TypeAttr::get(toType(stored, &context)));
  if (options.precision == "bf16")
    attr::allowsBf16.set(mainOf(*module), mlir::UnitAttr::get(&context));
  if (!origins.graphDigest.empty())
    attr::graphDigest.set(mainOf(*module), mlir::StringAttr::get(&context, origins.graphDigest));
  return module;
}

Expected<std::vector<Variable>> Compiler::listVariables(StringRef text, ImportOptions import) {
  std::vector<Variable> variables;
  import.onVariable = [&](const Variable &variable) { variables.push_back(variable); };
  if (!readGraph(&context, text, import))
    return takeError();
  return variables;
}

Expected<mlir::OwningOpRef<ModuleOp>> Compiler::inferGraph(StringRef text,
                                                           const ImportOptions &import) {
  mlir::OwningOpRef<ModuleOp> module = readGraph(&context, text, import);
  if (!module || failed(runPasses(Step::Infer, *module, options)))
    return takeError();
  return module;
}

mlir::OwningOpRef<ModuleOp> Compiler::tryImporting(StringRef text, const ImportOptions &import) {
  llvm::SaveAndRestore silence(onNote, {});
  auto module = llvm::expectedToOptional(inferGraph(text, import));
  mlir::PassManager passes(&context);
  passes.addNestedPass<func::FuncOp>(createDecomposePass());
  bool works = module && succeeded(passes.run(**module));
  diagnostics.clear();
  return works ? std::move(*module) : nullptr;
}

Expected<Variants> Compiler::readGraphs(StringRef path) {
  Expected<Variants> variants = readStoredIR(path, context);
  if (!variants)
    return variants;
  for (const auto &module : *variants)
    if (func::FuncOp main = mainOf(*module); !main || main.isDeclaration())
      return makeError("{0} is damaged: there is no function @main", path);
  return variants;
}

Expected<std::vector<std::string>> Compiler::chooseCpus(cpu::NarrowProducts narrow) const {
  Expected<std::vector<std::string>> cpus =
      cpu::Target::choose(options.target, options.cpus, narrow);
  if (!cpus)
    return cpus;
  cpu::Target first = llvm::cantFail(cpu::Target::lookUp(cpus->front()));
  bool usesOneDnn = options.usesOneDnn();
  if (usesOneDnn && first.isArm)
    return makeError("--backend onednn is only for x86_64-linux-gnu");
  if (usesOneDnn && options.embedWeights)
    return makeError("--embed-weights makes one library, but --backend onednn needs a second");
  if (std::string library = findResource(abi::oneDnnFile);
      usesOneDnn && !llvm::sys::fs::exists(library))
    return makeError(
        "--backend onednn needs {0}, but this Ingot was installed without it. With pip, install "
        "the extra `onednn`, which is the wheel ingot-onednn of `./dev wheel --onednn`",
        library);
  if (Error error = checkRuntime(first))
    return error;
  return cpus;
}

Error Compiler::compileForThisMachine(ModuleOp graph, const NamedTensors &weights,
                                      StringRef directory) {
  llvm::SaveAndRestore plain(options, {.linked = options.linked, .strictMath = options.strictMath});
  llvm::SaveAndRestore whole(emitAfter, {});
  llvm::SaveAndRestore temporary(installs, false);
  llvm::SaveAndRestore untuned(tuning, {});
  llvm::SaveAndRestore noSteps(onStep, {}), noNotes(onNote, {});
  mlir::OwningOpRef<ModuleOp> onCpu = graph.clone();
  moveToCpu(mainOf(*onCpu));
  return compile(*onCpu, weights, directory);
}

LogicalResult Compiler::makePlans(llvm::MutableArrayRef<Lowered> cpus) {
  auto names = llvm::map_to_vector(cpus, [](const Lowered &each) { return each.target.name; });
  std::set<std::string> used;
  for (Lowered &each : cpus) {
    // Of several CPUs, only the one that it was measured on takes it.
    bool isTuned =
        tuning && (each.target.name == tuning->cpu || !llvm::is_contained(names, tuning->cpu));
    auto overrule = [&](const Question &question) {
      if (onQuestion)
        onQuestion(question);
      return tuning->answer(question, used);
    };
    llvm::SaveAndRestore tuned(context.getOrLoadDialect<IngotDialect>()->overrule,
                               isTuned ? overrule : std::function<size_t(const Question &)>());
    if (failed(runSteps(listModules(each.plans), Step::Simplify, Step::Plan)))
      return failure();
    for (size_t variant = 1; variant < each.plans.size() && !stopped; ++variant)
      addSuffixToKernels(*each.plans[variant], variant);
  }
  if (tuning && !tuning->source.empty() && !stopped)
    if (std::string fit = tuning->describeFit(names, used); !fit.empty())
      note(fit);
  return success();
}

Error Compiler::compile(ArrayRef<ModuleOp> graphs, NamedTensors weights, StringRef directory) {
  if (Error error = checkArtifactName(options.name))
    return error;
  for (CallOp call : mainOf(graphs[0]).getOps<CallOp>())
    if (options.linked.empty() && emitAfter.empty())
      return makeError(
          "{0}: {1}", source,
          describeAt(call.getLoc(), ("its definition names the function '" + call.getFunction() +
                                     "'; add --link with the file that holds it")
                                        .str()));
  cpu::NarrowProducts narrow = findNarrowProducts(graphs);
  Expected<std::vector<std::string>> cpus = chooseCpus(narrow);
  if (!cpus)
    return cpus.takeError();

  std::vector<Lowered> lowered(cpus->size());
  for (auto [each, cpu] : llvm::zip(lowered, *cpus)) {
    each.target = llvm::cantFail(cpu::Target::lookUp(cpu, narrow));
    if (narrow.bf16 && !each.target.hasBf16Dot && !options.namesGpu())
      note("--precision bf16: products stay in float32 for the CPU '" + each.target.name +
           "', which multiplies bfloat16 no faster");
    CpuAttr description = each.target.describe(&context);
    for (ModuleOp graph : graphs)
      attr::cpu.set(*each.plans.emplace_back(graph.clone()), description);
    if (narrow.bytes && each.target.byteDot == ByteDot::Pairs && !weights.empty() &&
        failed(markSafePairs(listModules(each.plans), weights)))
      return takeError();
  }
  if (failed(makePlans(lowered)))
    return takeError();
  if (stopped)
    return Error::success();

  Artifact artifact{.linked = options.linked};
  artifact.graph = printStoredIR(SmallVector<Operation *>(graphs.begin(), graphs.end()));
  if (Error error = emitArtifact(lowered, std::move(weights), artifact); error || stopped)
    return error;
  begin("link");
  if (!installs)
    return writeArtifact(directory, std::move(artifact));
  return installArtifact(directory, std::move(artifact), [&](StringRef text) { note(text); });
}

} // namespace ingot
