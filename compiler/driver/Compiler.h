// Takes a graph through the pipeline, to an artifact.
//
//   Compiler compiler("net.json", {.name = "net"});
//   auto graph = compiler.importGraph(text, {.weights = &weights});
//   Error error = compiler.compile(**graph, weights, "out");

#ifndef INGOT_COMPILER_DRIVER_COMPILER_H
#define INGOT_COMPILER_DRIVER_COMPILER_H

#include "compiler/artifact/Repack.h"
#include "compiler/codegen/cpu/Target.h"
#include "compiler/driver/Pipeline.h"
#include "compiler/driver/Tuning.h"
#include "compiler/frontend/common/GraphBuilder.h"

namespace llvm {
class Module;
} // namespace llvm

namespace ingot {

struct Artifact;
struct Kernels;

/// A graph for each set of shapes.
using Variants = std::vector<mlir::OwningOpRef<ModuleOp>>;

inline SmallVector<ModuleOp> listModules(const Variants &variants) {
  return llvm::map_to_vector(variants, [](const auto &module) { return *module; });
}

/// Compiles one graph. Every error names the source, and the node where there is one.
class Compiler {
public:
  /// `source` names the graph in errors.
  Compiler(std::string source, CompileOptions options);
  ~Compiler();

  /// Imports, infers and differentiates: the graph as the reference interpreter runs it.
  Expected<mlir::OwningOpRef<ModuleOp>> importGraph(StringRef text, ImportOptions import);
  /// The variables that the file gives no value itself.
  Expected<std::vector<Variable>> listVariables(StringRef text, ImportOptions import);
  bool addsLoss() const { return !options.loss.kind.empty(); }
  bool adaptsInterface() const { return !options.state.empty() || !options.last.empty(); }
  /// Only imports and infers.
  Expected<mlir::OwningOpRef<ModuleOp>> inferGraph(StringRef text, const ImportOptions &import);
  /// As `inferGraph`, and decomposes too. Null, with no diagnostic, if that fails.
  mlir::OwningOpRef<ModuleOp> tryImporting(StringRef text, const ImportOptions &import);
  /// Reads what `importGraph` gave back from an artifact.
  Expected<Variants> readGraphs(StringRef path);
  /// Runs the remaining steps on a copy of each of `graphs`, which differ only in their shapes.
  Error compile(ArrayRef<ModuleOp> graphs, NamedTensors weights, StringRef directory);
  /// The same, whatever CPUs the options name, and with no notes.
  Error compileForThisMachine(ModuleOp graph, const NamedTensors &weights, StringRef directory);

  /// Tells the interpreter where the functions of defined operators are.
  void findFunctionsWith(std::function<void *(StringRef name)> find);

  /// Turns the diagnostics so far into an error.
  Error takeError();

  /// If set, the compiler prints the IR after this step to `emitted`, and goes no further.
  std::string emitAfter;
  llvm::raw_ostream *emitted = nullptr;
  bool hasEmitted() const { return stopped; }
  /// Told of each step as it begins.
  std::function<void(StringRef step)> onStep;
  void begin(StringRef step);
  /// Told of what is no error, but may not be what the user expects.
  std::function<void(StringRef note)> onNote;
  void note(StringRef text);
  /// Whether the folder that `compile` writes is the user's, and not an empty, temporary one.
  bool installs = false;
  /// The caller adds what it did to the weights, and importing adds the rest.
  WeightOrigins origins;
  /// If set, it overrules the cost models.
  std::optional<Tuning> tuning;
  /// Told of each decision that tuning could change.
  std::function<void(const Question &)> onQuestion;

private:
  /// The graphs as planned for one CPU, and then their kernels as loops.
  struct Lowered {
    cpu::Target target;
    Variants plans;
    mlir::OwningOpRef<ModuleOp> loops;
  };

  LogicalResult runSteps(ArrayRef<ModuleOp> variants, Step first, Step last);
  Expected<std::vector<std::string>> chooseCpus(cpu::NarrowProducts narrow) const;
  /// Runs the steps from `simplify` to `plan` for each CPU.
  LogicalResult makePlans(llvm::MutableArrayRef<Lowered> cpus);
  Error emitArtifact(llvm::MutableArrayRef<Lowered> cpus, NamedTensors weights, Artifact &artifact);
  Error emitKernels(Lowered &lowered, Kernels &kernels);
  Error emitCuda(ArrayRef<ModuleOp> plans, Kernels &kernels);
  Error printCode(llvm::Module &module, const cpu::Target &target);
  Error emitObjects(ArrayRef<std::unique_ptr<llvm::Module>> modules, Artifact &artifact);
  /// Whether to stop, having printed.
  bool stopsAfter(Step step, function_ref<void(llvm::raw_ostream &)> print);

  std::string source;
  CompileOptions options;
  MLIRContext context;
  std::string diagnostics;
  llvm::StringSet<> notes;
  bool stopped = false, hasPrinted = false;
};

} // namespace ingot

#endif
