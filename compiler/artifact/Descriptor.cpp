#include "compiler/artifact/Descriptor.h"

#include "compiler/artifact/Extension.h"
#include "compiler/artifact/TableWriter.h"
#include "ops/plan/Plan.h"

namespace ingot {
namespace {

using llvm::Constant;

/// A constant that the objects of one library share.
llvm::GlobalVariable *getShared(llvm::Module &module, const Twine &name,
                                Constant *value = nullptr) {
  auto *global = new llvm::GlobalVariable(
      module, value ? value->getType() : llvm::Type::getInt8Ty(module.getContext()),
      /*isConstant=*/true, llvm::GlobalValue::ExternalLinkage, value, name);
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
  global->setAlignment(llvm::Align(INGOT_ARENA_ALIGNMENT));
  return global;
}

class DescriptorWriter : TableWriter {
public:
  using TableWriter::TableWriter;

  void write(const Program &program) {
    for (llvm::Function &kernel : module)
      if (!kernel.isDeclaration())
        kernel.setLinkage(llvm::GlobalValue::InternalLinkage);

    std::vector<Constant *> variants, checks, steps;
    for (const ProgramVariant &variant : program.variants) {
      variants.push_back(describe(variant));
      auto failures =
          llvm::map_to_vector(variant.failures, [&](StringRef why) { return text(why); });
      checks.push_back(record<abi::Check>(program.checkOffset(),
                                          failures.empty() ? null() : pointerTo(list(failures))));
    }
    for (const ProgramVariant &variant : program.variants)
      for (size_t i = variant.firstStep; i < variant.endStep; ++i)
        steps.push_back(describe(program.steps[i], variant, program));
    int64_t version = leastVersionFor(program);
    const char *bridgeSymbol =
        version >= 5 ? abi::rangedOneDnnBridgeSymbol : abi::oneDnnBridgeSymbol;
    Constant *bridge =
        program.usesOneDnn() ? module.getOrInsertGlobal(bridgeSymbol, b.getInt64Ty()) : null();
    Constant *fields = prefix<offsetof(ingot_program, extension)>(
        version, text(program.name), program.kernels.target.features,
        text(program.weightsFileName()), program.weightsBytes, program.fingerprint,
        pointerTo(list(variants)), version >= 5 ? 0 : variants.size(),
        program.variants[0].inputs.size(), program.variants[0].outputs.size(),
        program.hostArenaBytes(), program.scratchBytes(), program.paddingBytes(),
        pointerTo(list(steps)), program.steps.size(), bridge,
        program.gpus.empty() ? null() : describeGpus(program), pointerTo(list(checks)),
        describeExchanges(program),
        program.isOneOfSeveral ? text(program.kernels.target.name) : null(),
        program.embedsWeights ? getShared(module, program.weightsFileName()) : null());
    getShared(module, symbolOf(program),
              version >= 5 ? list({fields, addExtension(module, program)}) : fields);
  }

private:
  Constant *describe(const ProgramTensor &tensor) {
    static_assert(llvm::to_underlying(DType::I64) == INGOT_I64, "the two enums must agree");
    static_assert(maxRank == INGOT_MAX_RANK);
    return record<abi::Tensor>(text(tensor.name), llvm::to_underlying(tensor.dtype),
                               tensor.sizes.size(), numbers<int64_t>(tensor.mostShape()),
                               tensor.mostBytes(), tensor.flags,
                               tensor.device.isGpu() ? int64_t{tensor.device.getOrdinal()} : -1,
                               tensor.storedOffset, tensor.isBatched);
  }

  Constant *describe(const ProgramVariant &variant) {
    std::vector<Constant *> tensors;
    for (const ProgramTensor &tensor : variant.tensors())
      tensors.push_back(describe(tensor));
    return record<abi::Variant>(pointerTo(list(tensors)), variant.firstStep,
                                variant.firstBackwardStep, variant.endStep, variant.batchSize);
  }

  Constant *describeExchanges(const Program &program) {
    auto exchanges = llvm::map_to_vector(program.steps, std::mem_fn(&ProgramStep::exchange));
    bool hasAny = llvm::is_contained(exchanges, abi::Exchange::Wait);
    return hasAny ? numbers<abi::Exchange>(exchanges) : null();
  }

  Constant *describeGpus(const Program &program) {
    std::vector<Constant *> images;
    for (const cuda::Image &image : program.kernels.cudaBinaries.images)
      images.push_back(record<abi::GpuImage>(image.architecture, image.isPtx, text(image.bytes)));
    return pointerTo(record<abi::GpuProgram>(
        module.getOrInsertGlobal(leastVersionFor(program) >= 5 ? abi::rangedCudaBridgeSymbol
                                                               : abi::cudaBridgeSymbol,
                                 b.getInt64Ty()),
        numbers<abi::Gpu>(program.gpus), program.gpus.size(), pointerTo(list(images)),
        images.size(), program.kernels.allowsTf32));
  }

  static abi::GpuAction actionOf(const ProgramStep &step) {
    using enum abi::GpuAction;
    if (step.kind == StepKind::Append)
      return Append;
    if (step.kind == StepKind::Copy && cast<plan::CopyOp>(step.op).getAtOnce())
      return Write;
    if (step.kind == StepKind::Copy)
      return step.device.isGpu() && step.sourceDevice.isGpu() ? DeviceCopy : HostCopy;
    return step.kind == StepKind::Wait ? Wait : Launch;
  }

  Constant *describe(const ProgramStep &step, const ProgramVariant &variant,
                     const Program &program) {
    Constant *kernel = null(), *onGpu = null();
    Constant *call = step.call ? numbers<abi::LibraryCall>(*step.call) : null();
    if (step.gpu)
      onGpu = pointerTo(record<abi::GpuStep>(*step.gpu, llvm::to_underlying(actionOf(step)),
                                             step.launch.threads > 0 ? text(step.kernel) : null(),
                                             std::exchange(call, null()), step.launch.blocks.max(),
                                             step.launch.threads));
    else if (step.kind == StepKind::Launch && !step.call)
      kernel = module.getFunction(step.kernel);
    std::vector<abi::Operand> operands = step.operands;
    if (variant.hasSizeTable() && step.kind == StepKind::Launch && !step.gpu)
      operands.push_back({abi::Arena, program.sizesOffset()});
    return record<abi::Step>(kernel, call, step.workload.units.max(), step.workload.grain.min(),
                             numbers<abi::Operand>(operands), operands.size(), onGpu);
  }
};

} // namespace

int64_t leastVersionFor(const Program &program) {
  auto needsGpuWork = [](const ProgramStep &step) {
    return step.gpu && (step.call || step.launch.workspaceBytes > 0);
  };
  if (program.hasRanges() || program.hasControlFlow() || llvm::any_of(program.steps, needsGpuWork))
    return 5;
  if (program.isOneOfSeveral || program.embedsWeights)
    return 4;
  return program.callsPerUpdate > 0 ? 3 : (program.hasCheck ? 2 : 1);
}

std::string symbolOf(const Program &program) {
  return program.name + ".program." + std::to_string(program.kernels.target.features);
}

void addDescriptor(llvm::Module &module, const Program &program) {
  DescriptorWriter(module).write(program);
}

void addEntry(llvm::Module &module, ArrayRef<Program> programs, const WeightsFile &weights) {
  llvm::IRBuilder<> b(module.getContext());
  if (programs[0].embedsWeights) {
    // LLVM would hold three copies of the real bytes.
    std::string header = weights.header();
    auto *rest = llvm::ArrayType::get(b.getInt8Ty(), weights.bytes() - header.size());
    getShared(module, programs[0].weightsFileName(),
              llvm::ConstantStruct::getAnon(
                  {llvm::ConstantDataArray::getString(b.getContext(), header, /*AddNull=*/false),
                   Constant::getNullValue(rest)}));
  }

  auto *entry = llvm::Function::Create(llvm::FunctionType::get(b.getPtrTy(), /*isVarArg=*/false),
                                       llvm::GlobalValue::ExternalLinkage,
                                       programs[0].name + "_program", module);
  b.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", entry));
  auto choices = llvm::map_to_vector(programs, [&](const Program &program) -> Constant * {
    return getShared(module, symbolOf(program));
  });
  if (choices.size() == 1) {
    b.CreateRet(choices[0]);
    return;
  }
  Constant *table =
      getShared(module, programs[0].name + ".programs", llvm::ConstantStruct::getAnon(choices));
  llvm::FunctionCallee choose = module.getOrInsertFunction(abi::chooseProgramSymbol, b.getPtrTy(),
                                                           b.getPtrTy(), b.getInt64Ty());
  b.CreateRet(b.CreateCall(choose, {table, b.getInt64(choices.size())}));
}

} // namespace ingot
