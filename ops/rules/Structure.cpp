#include "ops/dialect/Ops.h"

namespace ingot {

RankedTensorType StopGradientOp::inferType() { return getInput().getType(); }
Expr StopGradientOp::decompose(ExprBuilder &b) { return b(getInput()); }
Gradients StopGradientOp::buildGradients(ExprBuilder &, Expr) { return {}; }

RankedTensorType LossOp::inferType() {
  RankedTensorType type = getInput().getType();
  if (!isFloat(dtypeOf(type)) || getOutput().getType() != type || getGradient().getType() != type)
    return invalid(*this, "needs floats of one type and shape, but has {0}, {1} and {2}",
                   formatType(type), formatType(getOutput().getType()),
                   formatType(getGradient().getType()));
  for (Value measure : getMeasures())
    if (countOf(measure) != 1)
      return invalid(*this, "can only report one number, but has {0}",
                     formatType(measure.getType()));
  return type;
}

Expr LossOp::decompose(ExprBuilder &b) { return b(getOutput()); }
Gradients LossOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {getScaled() ? b(getGradient()) * dy : b(getGradient())};
}

RankedTensorType ExpectOp::inferType() {
  if (dtypeOf(getCondition()) != DType::Bool)
    return invalid(*this, "needs a boolean condition, but has {0}",
                   nameOf(dtypeOf(getCondition())));
  return getInput().getType();
}
Expr ExpectOp::decompose(ExprBuilder &b) { return b(getInput()); }
Gradients ExpectOp::buildGradients(ExprBuilder &, Expr dy) { return {dy}; }

RankedTensorType InMemoryOp::inferType() { return getInput().getType(); }
Tensor InMemoryOp::evaluate(ArrayRef<Tensor> operands) { return operands[0]; }

RankedTensorType WidenOp::inferType() {
  if (DType type = dtypeOf(getInput()); byteSizeOf(type) > 2)
    return invalid(*this, "is not defined for {0}", nameOf(type));
  return getInput().getType().clone(toType(DType::F32, getContext()));
}
Tensor WidenOp::evaluate(ArrayRef<Tensor> operands) { return operands[0].converted(DType::F32); }
Value WidenOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return b.convert(b.read(getInput(), at), dtypeOf(getInput()), DType::F32);
}
Reads WidenOp::getReads(unsigned) { return Reads::SamePosition; }

RankedTensorType CopyOp::inferType() { return getInput().getType(); }
Tensor CopyOp::evaluate(ArrayRef<Tensor> operands) { return operands[0]; }

RankedTensorType AllReduceOp::inferType() {
  if (DType type = dtypeOf(getInput()); type != DType::F32 && type != DType::F64)
    return invalid(*this, "is not defined for {0}", nameOf(type));
  return getInput().getType();
}

Tensor AllReduceOp::evaluate(ArrayRef<Tensor> operands) { return operands[0]; }

LogicalResult KernelOp::verifyRegions() {
  auto yield = dyn_cast<YieldOp>(getBody()->getTerminator());
  if (!yield || !llvm::equal(yield.getOperandTypes(), getResultTypes()))
    return emitOpError("must yield its results' types");
  if (!llvm::equal(getBody()->getArgumentTypes(), getOperandTypes()))
    return emitOpError("must have a block argument for each operand");
  if (getOutputs().empty() || !llvm::all_equal(llvm::map_range(getOutputs(), countOf)))
    return emitOpError("needs results with one number of elements");
  if (!getOps<CopyOp>().empty())
    return emitOpError("cannot hold a copy between devices");
  return success();
}

} // namespace ingot
