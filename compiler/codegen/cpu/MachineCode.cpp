#include "compiler/codegen/cpu/Lowering.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/SplitModule.h"

#include <mutex>

namespace ingot::cpu {

static Expected<std::unique_ptr<llvm::TargetMachine>> createMachine(const Target &target) {
  static std::once_flag started;
  std::call_once(started, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
  llvm::Triple triple(target.architecture(), "unknown", "linux", "gnu");
  std::string problem;
  const llvm::Target *backEnd = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backEnd)
    return makeError("{0}", problem);

  std::string features = target.isArm ? "+neon" : "";
  for (StringRef name : target.featureNames())
    features += (features.empty() ? "+" : ",+") + name.str();
  llvm::TargetOptions options;
  // Left to itself, LLVM would round a product in one of its uses and not in another.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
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

static Expected<Code> emitFile(llvm::Module &module, const Target &target,
                               llvm::CodeGenFileType type) {
  Expected<std::unique_ptr<llvm::TargetMachine>> machine = createMachine(target);
  if (!machine)
    return machine.takeError();
  Code code;
  llvm::raw_svector_ostream out(code);
  llvm::legacy::PassManager passes;
  if ((*machine)->addPassesToEmitFile(passes, out, nullptr, type))
    return makeError("this LLVM cannot emit code for {0}", target.system());
  passes.run(module);
  return code;
}

Expected<Code> emitAssembly(llvm::Module &module, const Target &target) {
  return emitFile(module, target, llvm::CodeGenFileType::AssemblyFile);
}

static Expected<Code> emitObject(llvm::Module &module, const Target &target) {
  if (Error error = optimize(module, target))
    return error;
  return emitFile(module, target, llvm::CodeGenFileType::ObjectFile);
}

Expected<std::vector<Code>> emitObjects(llvm::Module &module, const Target &target,
                                        StringRef prefix) {
  constexpr size_t instructionsWorthAThread = 2000, mostParts = 8;
  size_t count =
      std::clamp<size_t>(module.getInstructionCount() / instructionsWorthAThread, 1, mostParts);
  std::vector<Code> parts(1);
  if (count == 1) {
    if (Error error = emitObject(module, target).moveInto(parts[0]))
      return error;
    return parts;
  }

  // What is local would have to stay in one part with all that refers to it.
  for (llvm::Function &function : module) {
    if (function.hasLocalLinkage()) {
      function.setName(prefix + "." + function.getName());
      function.setLinkage(llvm::GlobalValue::ExternalLinkage);
      function.setVisibility(llvm::GlobalValue::HiddenVisibility);
    }
  }
  // Each thread needs a context of its own, and a module reaches another only as bitcode.
  parts.clear();
  auto keep = [&](std::unique_ptr<llvm::Module> part) {
    llvm::raw_svector_ostream out(parts.emplace_back());
    llvm::WriteBitcodeToFile(*part, out, /*ShouldPreserveUseListOrder=*/true);
  };
  llvm::SplitModule(module, count, keep, /*PreserveLocals=*/true, /*RoundRobin=*/true);
  if (Error error = llvm::parallelForEachError(parts, [&](const Code &bitcode) {
        llvm::LLVMContext context;
        auto part = llvm::cantFail(llvm::parseBitcodeFile({bitcode, "kernels"}, context));
        return emitObject(*part, target).moveInto(parts[&bitcode - parts.data()]);
      }))
    return error;
  return parts;
}

} // namespace ingot::cpu
