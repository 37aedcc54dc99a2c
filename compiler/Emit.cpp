// The pipeline's last steps, from plans to object files and prepared weights.

#include "compiler/Compiler.h"
#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Descriptor.h"
#include "compiler/codegen/LibraryCall.h"
#include "compiler/codegen/cpu/Lowering.h"
#include "ops/plan/Plan.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

namespace ingot {

/// Code reaches its constants by 32-bit offsets, across the weights and the host program's own
/// data.
constexpr int64_t mostEmbeddedMiB = 1536;

Error Compiler::emitCuda(ArrayRef<ModuleOp> plans, Kernels &kernels) {
  begin("cuda");
  FailureOr<cuda::Source> generated = cuda::generateSource(plans);
  if (failed(generated))
    return takeError();
  kernels.cudaSource = std::move(*generated);
  const std::string &text = kernels.cudaSource.text;
  if (stopsAfter("cuda", [&](llvm::raw_ostream &out) { out << text; }) || text.empty())
    return Error::success();
  Expected<std::vector<int>> architectures = cuda::parseArchitectures(options.cudaArchitectures);
  if (!architectures)
    return architectures.takeError();
  return cuda::compileWithNvrtc(text, *architectures).moveInto(kernels.cudaBinaries);
}

Error Compiler::emitKernels(Lowered &lowered, Kernels &kernels) {
  SmallVector<ModuleOp> plans = listModules(lowered.plans);
  kernels.target = llvm::cantFail(cpu::Target::lookUp(lowered.cpu));
  kernels.allowsTf32 = options.tf32;
  if (Error error = emitCuda(plans, kernels); error || stopped)
    return error;

  begin("loops");
  cpu::loadKernelDialects(context);
  lowered.loops = ModuleOp::create(plans[0]->getLoc());
  for (ModuleOp planned : plans) {
    mlir::SymbolTable symbols(planned);
    for (auto launch : symbols.lookup<func::FuncOp>(planName).getOps<plan::LaunchOp>())
      if (auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
          !launch.getDevice().isGpu() && !findLibraryOp(kernel) &&
          !kernels.workloads.contains(kernel.getName()))
        kernels.workloads[kernel.getName()] =
            cpu::emitKernel(kernel, *lowered.loops, kernels.target);
  }
  stopsAfter("loops", [&](llvm::raw_ostream &out) { out << *lowered.loops << "\n"; });
  return Error::success();
}

Error Compiler::emitObjects(ArrayRef<Lowered> cpus, Artifact &artifact) {
  llvm::LLVMContext llvmContext;
  for (auto [lowered, program] : llvm::zip(cpus, artifact.programs)) {
    begin("llvm");
    std::unique_ptr<llvm::Module> module = cpu::translateKernels(*lowered.loops, llvmContext);
    if (!module)
      return takeError();
    addDescriptor(*module, program);
    if (Error error = cpu::optimize(*module, program.kernels.target))
      return error;
    if (stopsAfter("llvm", [&](llvm::raw_ostream &out) { out << *module; }))
      continue;

    begin("asm");
    auto format = emitAfter == "asm" ? cpu::CodeFormat::Assembly : cpu::CodeFormat::Object;
    std::string &code = artifact.objects.emplace_back();
    if (Error error = cpu::emitMachineCode(*module, program.kernels.target, format).moveInto(code))
      return error;
    stopsAfter("asm", [&](llvm::raw_ostream &out) { out << code; });
  }
  if (stopped)
    return Error::success();

  // This runs before any check of the CPU.
  cpu::Target baseline = artifact.programs[0].kernels.target.baseline();
  llvm::Module entry("entry", llvmContext);
  addEntry(entry, artifact.programs, artifact.weights);
  if (Error error = cpu::optimize(entry, baseline))
    return error;
  return cpu::emitMachineCode(entry, baseline, cpu::CodeFormat::Object)
      .moveInto(artifact.objects.emplace_back());
}

Error Compiler::emitArtifact(llvm::MutableArrayRef<Lowered> cpus, const NamedTensors &weights,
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

  begin("weights");
  FailureOr<WeightsFile> prepared = WeightsFile::prepare(allPlans, weights);
  if (failed(prepared))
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
  return emitObjects(cpus, artifact);
}

} // namespace ingot
