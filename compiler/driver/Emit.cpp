// The pipeline's last steps, from plans to object files and prepared weights.

#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Descriptor.h"
#include "compiler/codegen/body/LibraryCall.h"
#include "compiler/codegen/cpu/Lowering.h"
#include "compiler/driver/Compiler.h"
#include "ops/dialect/Requirements.h"
#include "ops/plan/Plan.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

#include <future>
#include <malloc.h>

namespace ingot {

/// Code reaches its constants by 32-bit offsets, across the weights and the host program's own
/// data.
constexpr int64_t mostEmbeddedMiB = 1536;

/// It outlives a run, and the next may have other sizes.
static LogicalResult checkStateIsFixed(func::FuncOp main) {
  for (auto [result, updated] : llvm::enumerate(getUpdatedArguments(main)))
    if (Port port = Port::ofResult(main, result); updated && hasVaryingSize(port.type))
      return mlir::emitError(main.getLoc())
             << "'" << port.name()
             << "' is kept from one run to the next, so its sizes cannot vary, "
             << "but they are " << sizesOf(port.type).str();
  return success();
}

Error Compiler::emitCuda(ArrayRef<ModuleOp> plans, Kernels &kernels) {
  begin(nameOf(Step::Cuda));
  FailureOr<cuda::Source> generated = cuda::generateSource(plans);
  if (failed(generated))
    return takeError();
  kernels.cudaSource = std::move(*generated);
  const std::string &text = kernels.cudaSource.text;
  if (stopsAfter(Step::Cuda, [&](llvm::raw_ostream &out) { out << text; }) || text.empty())
    return Error::success();
  Expected<std::vector<int>> architectures = cuda::parseArchitectures(options.cudaArchitectures);
  if (!architectures)
    return architectures.takeError();
  return cuda::compileWithNvrtc(text, *architectures).moveInto(kernels.cudaBinaries);
}

Error Compiler::emitKernels(Lowered &lowered, Kernels &kernels) {
  SmallVector<ModuleOp> plans = listModules(lowered.plans);
  for (ModuleOp planned : plans)
    if (failed(checkStateIsFixed(mainOf(planned))))
      return takeError();
  kernels.target = lowered.target;
  kernels.allowsTf32 = options.tf32;
  if (Error error = emitCuda(plans, kernels); error || stopped)
    return error;

  begin(nameOf(Step::Loops));
  cpu::loadKernelDialects(context);
  lowered.loops = ModuleOp::create(plans[0]->getLoc());
  for (ModuleOp planned : plans) {
    mlir::SymbolTable symbols(planned);
    SmallVector<Dimension> dimensions = listDimensions(mainOf(planned));
    dimensions.append(plan::listMeasuredDimensions(symbols.lookup<func::FuncOp>(planName)));
    for (auto launch : symbols.lookup<func::FuncOp>(planName).getOps<plan::LaunchOp>())
      if (auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
          !launch.getDevice().isGpu() && !findLibraryOp(kernel) &&
          !kernels.workloads.contains(kernel.getName()))
        kernels.workloads[kernel.getName()] = cpu::emitKernel(kernel, dimensions, *lowered.loops);
  }
  stopsAfter(Step::Loops, [&](llvm::raw_ostream &out) { out << *lowered.loops << "\n"; });
  return Error::success();
}

Error Compiler::printCode(llvm::Module &module, const cpu::Target &target) {
  if (Error error = cpu::optimize(module, target))
    return error;
  if (stopsAfter(Step::Llvm, [&](llvm::raw_ostream &out) { out << module; }))
    return Error::success();
  Expected<cpu::Code> text = cpu::emitAssembly(module, target);
  if (!text)
    return text.takeError();
  stopsAfter(Step::Asm, [&](llvm::raw_ostream &out) { out << *text; });
  return Error::success();
}

Error Compiler::emitObjects(ArrayRef<std::unique_ptr<llvm::Module>> modules, Artifact &artifact) {
  auto addObjects = [&](llvm::Module &module, const cpu::Target &target, StringRef prefix) {
    std::vector<cpu::Code> objects;
    Error error = cpu::emitObjects(module, target, prefix).moveInto(objects);
    llvm::move(objects, std::back_inserter(artifact.objects));
    return error;
  };
  begin(nameOf(Step::Asm));
  for (auto [module, program] : llvm::zip(modules, artifact.programs)) {
    addDescriptor(*module, program);
    const cpu::Target &target = program.kernels.target;
    if (Error error = emitAfter.empty() ? addObjects(*module, target, symbolOf(program))
                                        : printCode(*module, target))
      return error;
  }
  if (stopped)
    return Error::success();

  // The entry is as large as the weights that it embeds, whose sources have just been freed.
  if (options.embedWeights)
    malloc_trim(0);
  // This runs before any check of the CPU.
  llvm::Module entry("entry", modules[0]->getContext());
  addEntry(entry, artifact.programs, artifact.weights);
  return addObjects(entry, artifact.programs[0].kernels.target.baseline(), options.name);
}

Error Compiler::emitArtifact(llvm::MutableArrayRef<Lowered> cpus, NamedTensors weights,
                             Artifact &artifact) {
  std::vector<Kernels> kernels(cpus.size());
  SmallVector<ModuleOp> allPlans;
  for (auto [lowered, own] : llvm::zip(cpus, kernels)) {
    if (Error error = emitKernels(lowered, own))
      return error;
    llvm::append_range(allPlans, listModules(lowered.plans));
  }
  if (stopped)
    return Error::success();

  // Translating keeps only one core busy, so the weights are prepared meanwhile. The two share no
  // op, and the context takes locks for as long as they share it.
  begin(nameOf(Step::Llvm));
  context.enableMultithreading();
  auto preparing = std::async(std::launch::async,
                              [&] { return WeightsFile::prepare(allPlans, std::move(weights)); });
  llvm::LLVMContext llvmContext;
  auto modules = llvm::map_to_vector(llvm::zip(cpus, kernels), [&](auto each) {
    auto &[lowered, own] = each;
    return cpu::translateKernels(*lowered.loops, own.target, llvmContext);
  });
  FailureOr<WeightsFile> prepared = preparing.get();
  context.disableMultithreading();
  if (failed(prepared) || llvm::is_contained(modules, nullptr))
    return takeError();
  artifact.weights = std::move(*prepared);
  artifact.recipe = printRecipe(artifact.weights, origins);
  if (int64_t mib = ceilDiv(artifact.weights.bytes(), 1 << 20);
      options.embedWeights && mib > mostEmbeddedMiB)
    return makeError(
        "{0}: the prepared weights have {1} MiB, but --embed-weights takes at most {2}", source,
        mib, mostEmbeddedMiB);

  for (auto [lowered, own] : llvm::zip(cpus, kernels)) {
    Program &program = artifact.programs.emplace_back(
        Program::build(listModules(lowered.plans), options.name, std::move(own), artifact.weights));
    program.isOneOfSeveral = cpus.size() > 1;
    program.embedsWeights = options.embedWeights;
  }
  return emitObjects(modules, artifact);
}

} // namespace ingot
