#include "compiler/codegen/cpu/Lowering.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

namespace ingot::cpu {

static Expected<std::unique_ptr<llvm::TargetMachine>> createMachine(const Target &target) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  if (target.isArm) {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  }
  llvm::Triple triple(target.architecture(), "unknown", "linux", "gnu");
  std::string problem;
  const llvm::Target *backEnd = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backEnd)
    return makeError("{0}", problem);

  std::string features = target.isArm ? "+neon" : "";
  for (StringRef name : target.featureNames())
    features += (features.empty() ? "+" : ",+") + name.str();
  llvm::TargetOptions options;
  // The only licence that floating-point code gets: no reassociation, and NaN stays NaN.
  options.AllowFPOpFusion = llvm::FPOpFusion::Fast;
  return std::unique_ptr<llvm::TargetMachine>(backEnd->createTargetMachine(
      triple, target.isArm ? "generic" : "x86-64", features, options, llvm::Reloc::PIC_));
}

Error optimize(llvm::Module &module, const Target &target) {
  Expected<std::unique_ptr<llvm::TargetMachine>> machine = createMachine(target);
  if (!machine)
    return machine.takeError();
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());
  for (llvm::Function &function : module) {
    function.setDoesNotThrow();
    function.addFnAttr("tune-cpu", target.name == target.baseline().name ? "generic" : target.name);
    function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vectorBytes));
  }

  // The schedules have vectorised and unrolled already, so clean-up is all that is left.
  llvm::PassBuilder builder(machine->get());
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  if (Error error = builder.parsePassPipeline(
          passes,
          "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
          "loop-mssa(loop-rotate,licm),early-cse,instcombine<no-verify-fixpoint>,simplifycfg)"))
    return error;
  passes.run(module, modules);
  return Error::success();
}

Expected<std::string> emitMachineCode(llvm::Module &module, const Target &target,
                                      CodeFormat format) {
  Expected<std::unique_ptr<llvm::TargetMachine>> machine = createMachine(target);
  if (!machine)
    return machine.takeError();
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream out(code);
  llvm::legacy::PassManager passes;
  if ((*machine)->addPassesToEmitFile(passes, out, nullptr,
                                      format == CodeFormat::Object
                                          ? llvm::CodeGenFileType::ObjectFile
                                          : llvm::CodeGenFileType::AssemblyFile))
    return makeError("this LLVM cannot emit code for {0}", target.system());
  passes.run(module);
  return std::string(code);
}

} // namespace ingot::cpu
