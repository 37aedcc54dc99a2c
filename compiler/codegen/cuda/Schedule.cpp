#include "compiler/codegen/cuda/Schedule.h"

#include "compiler/codegen/cuda/Dialect.h"
#include "ops/dialect/Decisions.h"
#include "ops/dialect/SignatureEditor.h"

namespace ingot::cuda {

static Launch buildThread(ThreadBuilder &b, Block &body, const KernelResults &results) {
  switch (Schedule schedule = getKernelSchedule(body)) {
  case Schedule::Elements:
    return scheduleElements(b, results);
  case Schedule::Norm:
    return scheduleNorm(b, results, findScheduled<ReduceOp>(body, schedule));
  case Schedule::Matmul:
    return scheduleMatmul(b, results, findScheduled<MatmulOp>(body, schedule)[0]);
  case Schedule::Scatter:
    return scheduleScatter(b, results, findScheduled<ScatterOp>(body, schedule)[0]);
  default:
    llvm_unreachable("the other schedules have gone to a library or to the CPU");
  }
}

static Launch emitFunction(ThreadBuilder &b, func::FuncOp kernel, ArrayRef<PointerFacts> pointers) {
  KernelResults results{kernel.front().getTerminator()->getOperands()};
  auto function = func::FuncOp::create(b, kernel.getName(), b.getFunctionType({}, {}));
  b.setInsertionPointToStart(function.addEntryBlock());
  Values tensors(kernel.getArguments());
  tensors.append(results.results);
  for (auto [number, tensor, facts] : llvm::enumerate(tensors, pointers)) {
    bool isInput = number < kernel.getNumArguments();
    mlir::NamedAttrList promises;
    if (isInput)
      promises.set(constAttr, b.getUnitAttr());
    if (facts.isOnlyWayToItsMemory)
      promises.set(restrictAttr, b.getUnitAttr());
    Type type = mlir::MemRefType::get(ShapedType::kDynamic, b.storedType(dtypeOf(tensor)));
    Value pointer = SignatureEditor(function).appendArgument(type, promises, b.getLoc());
    b.setAlignment(pointer, facts.alignment);
    if (isInput)
      b.setPointer(tensor, pointer);
    else
      results.resultPointers.push_back(pointer);
  }
  Launch launch = buildThread(b, kernel.front(), results);
  func::ReturnOp::create(b);
  function->setAttr(threadsAttr, b.getI64IntegerAttr(launch.threads));
  return launch;
}

Launch emitKernel(func::FuncOp kernel, ArrayRef<PointerFacts> pointers, ModuleOp module) {
  if (cast<ShapedType>(kernel.getResultTypes()[0]).getNumElements() == 0)
    return {};
  // A GPU's registers and divisions are 32 bits wide. The spare bits are for padding and tiles.
  auto isSmall = [](Value tensor) { return llvm::isUInt<30>(product(shapeOf(tensor))); };
  bool fits32Bits = llvm::all_of(
      kernel.front(), [&](Operation &op) { return llvm::all_of(op.getOperands(), isSmall); });
  for (;; fits32Bits = false) {
    ThreadBuilder b(mlir::UnknownLoc::get(module.getContext()),
                    fits32Bits ? DType::I32 : DType::I64);
    b.setInsertionPointToEnd(module.getBody());
    Launch launch = emitFunction(b, kernel, pointers);
    if (!fits32Bits || llvm::isUInt<32>(b.largestNumerator))
      return launch;
    module.getBody()->back().erase();
  }
}

} // namespace ingot::cuda
