#include "compiler/Compiler.h"

#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Linker.h"
#include "compiler/codegen/LibraryCall.h"
#include "compiler/codegen/cpu/Select.h"
#include "compiler/codegen/cuda/Passes.h"
#include "passes/Passes.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

namespace ingot {
namespace {

constexpr StringRef allSteps[] = {"import", "infer", "differentiate", "simplify", "select", "hoist",
                                  "place",  "fuse",  "plan",          "cuda",     "loops",  "llvm",
                                  "asm"};
constexpr ArrayRef<StringRef> graphSteps(allSteps, 3), loweringSteps(allSteps + 3, 6);

/// Between the variants' modules, as `ingot-opt --split-input-file` expects.
constexpr llvm::StringLiteral separator = "\n// -----\n";

SmallVector<std::string> toList(ArrayRef<std::string> items) {
  return {items.begin(), items.end()};
}

void addPasses(mlir::PassManager &passes, StringRef step, const CompileOptions &options,
               StringRef cpuName = "") {
  auto add = [&](std::unique_ptr<mlir::Pass> pass) {
    passes.addNestedPass<func::FuncOp>(std::move(pass));
  };
  if (step == "infer") {
    add(createAssignDevicesPass({toList(options.devices)}));
    add(createInferPass());
  } else if (step == "differentiate") {
    bool trains = !options.updates.optimizer.empty();
    if (trains)
      add(createChooseTrainedPass(options.trained));
    if (!options.loss.kind.empty())
      add(createAddLossPass(options.loss));
    add(createDifferentiatePass({toList(options.grad), toList(options.gradAdd)}));
    if (trains)
      add(createAddUpdatesPass(options.updates));
  } else if (step == "simplify") {
    add(createCollectChecksPass());
    add(createFoldBatchNormPass());
    add(createDecomposePass());
    add(createSinkTransposesPass());
    add(createSimplifyPass());
    add(createRecognizePass());
    add(createMergeProductsPass());
    add(createSimplifyPass());
  } else if (step == "select") {
    if (options.backend != oneDnnName)
      add(cpu::createBandsPass({cpuName.str()}));
    if (options.backend != oneDnnName && options.fuse)
      add(cpu::createAttentionPass());
    add(cpu::createSelectPass({options.backend, cpuName.str(), options.strictMath}));
    add(cuda::createSelectPass({options.backend}));
    add(createNarrowWeightsPass());
    add(createSimplifyPass());
  } else if (step == "hoist") {
    passes.addPass(createHoistPass());
  } else if (step == "place") {
    add(createPlacePass());
  } else if (step == "fuse") {
    add(createFusePass({options.fuse}));
    add(cuda::createFallBackPass());
  } else if (step == "plan") {
    passes.addPass(createPlanPass({options.reuse}));
    add(createInsertWaitsPass());
    passes.addPass(createVerifyPlanPass());
  }
}

void printModule(llvm::raw_ostream &out, ModuleOp module) {
  module.print(out, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
  out << "\n";
}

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
  loss.labelShape = llvm::to_vector(import.shapes[name]);
  loss.labelType = import.dtypes.contains(name) ? nameOf(import.dtypes[name]) : "";
  import.shapes.erase(name);
  import.dtypes.erase(name);
}

mlir::DialectRegistry makeRegistry() {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

} // namespace

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<IngotDialect, plan::PlanDialect, func::FuncDialect>();
  registerFrontends(registry);
}

void registerPasses() {
  registerIngotPasses();
  cpu::registerCpuPasses();
  cuda::registerCudaPasses();
}

ArrayRef<StringRef> Compiler::stepNames() { return allSteps; }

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
      if (onNote)
        onNote(this->source + ": " + describeDiagnostic(diagnostic));
      return;
    }
    diagnostics += (diagnostics.empty() ? "" : "\n") + describeDiagnostic(diagnostic);
    for (mlir::Diagnostic &note : diagnostic.getNotes())
      diagnostics += "\n  note: " + describeDiagnostic(note);
  });
}

Compiler::~Compiler() = default;

Error Compiler::takeError() {
  return makeError("{0}: {1}", source, std::exchange(diagnostics, ""));
}

void Compiler::begin(StringRef step) {
  if (onStep)
    onStep(step);
}

bool Compiler::stopsAfter(StringRef step, function_ref<void(llvm::raw_ostream &)> print) {
  stopped = step == emitAfter;
  if (stopped)
    print(*emitted << (std::exchange(hasPrinted, true) ? separator : ""));
  return stopped;
}

LogicalResult Compiler::runSteps(ModuleOp module, ArrayRef<StringRef> steps, StringRef cpu) {
  for (StringRef step : steps) {
    begin(step);
    mlir::PassManager passes(&context);
    addPasses(passes, step, options, cpu);
    if (failed(passes.run(module)))
      return failure();
    if (stopsAfter(step, [&](llvm::raw_ostream &out) { printModule(out, module); }))
      break;
  }
  return success();
}

Expected<mlir::OwningOpRef<ModuleOp>> Compiler::importGraph(StringRef text, ImportOptions import) {
  import.differentiated = options.grad;
  llvm::append_range(import.differentiated, options.gradAdd);
  for (StringRef entry : options.devices)
    if (entry.contains('='))
      import.groups.push_back(entry.rsplit('=').first.str());
  import.keepsLabels |= addsLoss() ? options.loss.kind == "heads" : !import.differentiated.empty();
  import.training |= !options.updates.optimizer.empty();
  if (options.addsLabel())
    moveLabel(import, options.loss);
  import.onValueRead = [&](StringRef name) {
    if (const Tensor *weight = findArray(import.weights, name.str()))
      origins.compiledIn[name.str()] = *weight;
  };
  mlir::OwningOpRef<ModuleOp> module = readGraph(&context, text, import);
  if (!module || failed(runSteps(*module, graphSteps)))
    return takeError();
  if (DType stored = parseDType(options.weightType).value_or(DType::F32); stored != DType::F32)
    mainOf(*module)->setAttr(attr::weightType, mlir::TypeAttr::get(toType(stored, &context)));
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
  mlir::PassManager passes(&context);
  addPasses(passes, "infer", options);
  if (!module || failed(passes.run(*module)))
    return takeError();
  return module;
}

mlir::OwningOpRef<ModuleOp> Compiler::tryImporting(StringRef text, const ImportOptions &import) {
  auto module = llvm::expectedToOptional(inferGraph(text, import));
  mlir::PassManager passes(&context);
  passes.addNestedPass<func::FuncOp>(createDecomposePass());
  bool works = module && succeeded(passes.run(**module));
  diagnostics.clear();
  return works ? std::move(*module) : nullptr;
}

Expected<Variants> Compiler::parseGraphs(StringRef text) {
  Variants variants;
  for (StringRef part : llvm::split(text, separator)) {
    auto &module = variants.emplace_back(mlir::parseSourceString<ModuleOp>(part.str(), &context));
    if (!module)
      return takeError();
    auto main = module->lookupSymbol<func::FuncOp>(mainName);
    if (!main || main.isDeclaration())
      return makeError("{0}: there is no function @main", source);
  }
  return variants;
}

Expected<std::vector<std::string>> Compiler::chooseCpus() const {
  Expected<std::vector<std::string>> cpus = cpu::Target::choose(options.target, options.cpus);
  if (!cpus)
    return cpus;
  cpu::Target first = llvm::cantFail(cpu::Target::lookUp(cpus->front()));
  if (options.backend == oneDnnName && first.isArm)
    return makeError("--backend onednn is only for x86_64-linux-gnu");
  if (options.backend == oneDnnName && options.embedWeights)
    return makeError("--embed-weights makes one library, but --backend onednn needs a second");
  if (Error error = checkRuntime(first))
    return error;
  return cpus;
}

Error Compiler::compile(ArrayRef<ModuleOp> graphs, const NamedTensors &weights,
                        StringRef directory) {
  if (Error error = checkArtifactName(options.name))
    return error;
  Expected<std::vector<std::string>> cpus = chooseCpus();
  if (!cpus)
    return cpus.takeError();

  std::vector<Lowered> lowered(cpus->size());
  for (auto [each, cpu] : llvm::zip(lowered, *cpus)) {
    each.cpu = cpu;
    for (auto [variant, graph] : llvm::enumerate(graphs)) {
      ModuleOp module = *each.plans.emplace_back(ModuleOp(graph).clone());
      if (failed(runSteps(module, loweringSteps, cpu)))
        return takeError();
      if (variant > 0 && !stopped)
        addSuffixToKernels(module, variant);
    }
  }
  if (stopped)
    return Error::success();

  Artifact artifact;
  llvm::raw_string_ostream out(artifact.graph);
  llvm::interleave(graphs, out, [&](ModuleOp graph) { printModule(out, graph); }, separator);
  if (Error error = emitArtifact(lowered, weights, artifact); error || stopped)
    return error;
  begin("link");
  return writeArtifact(directory, artifact);
}

} // namespace ingot
