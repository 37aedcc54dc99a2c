// Elementwise ops on bits, and those whose operands and result differ in type.

#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot {

static RankedTensorType inferIntegers(Operation *op) {
  RankedTensorType type = inferUniformType(op, /*takesIntegers=*/true);
  if (type && isFloat(dtypeOf(type)))
    return invalid(op, "is not defined for {0}", nameOf(dtypeOf(type)));
  return type;
}

RankedTensorType BitAndOp::inferType() { return inferIntegers(*this); }

Tensor BitAndOp::evaluate(ArrayRef<Tensor> operands) {
  return mapElements(operands, nullptr, [](Whole lhs, Whole rhs) { return lhs & rhs; });
}

Value BitAndOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Value lhs = b.read(getLhs(), at);
  return arith::AndIOp::create(b, lhs, b.read(getRhs(), at));
}

Gradients BitAndOp::buildGradients(ExprBuilder &, Expr) { return {}; }

/// `lhs` shifted by `rhs`, or `otherwise` where that would shift every bit out.
template <typename Shift>
static Value buildShift(ElementBuilder &b, DType type, Value lhs, Value rhs, Value otherwise) {
  Value fits = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, rhs,
                                     b.integer(type, 8 * byteSizeOf(type)));
  Value count = arith::AndIOp::create(b, rhs, b.integer(type, 8 * byteSizeOf(type) - 1));
  return b.select(fits, Shift::create(b, lhs, count), otherwise);
}

RankedTensorType ShiftLeftOp::inferType() { return inferIntegers(*this); }

Tensor ShiftLeftOp::evaluate(ArrayRef<Tensor> operands) {
  return mapElements(operands, nullptr,
                     [](Whole lhs, Whole rhs) { return rhs >= 0 && rhs < 64 ? lhs << rhs : 0; });
}

Value ShiftLeftOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  DType type = dtypeOf(getType());
  Value lhs = b.read(getLhs(), at), rhs = b.read(getRhs(), at);
  return buildShift<arith::ShLIOp>(b, type, lhs, rhs, b.integer(type, 0));
}

Gradients ShiftLeftOp::buildGradients(ExprBuilder &, Expr) { return {}; }

RankedTensorType ShiftRightOp::inferType() { return inferIntegers(*this); }

Tensor ShiftRightOp::evaluate(ArrayRef<Tensor> operands) {
  return mapElements(operands, nullptr,
                     [](Whole lhs, Whole rhs) { return lhs >> (rhs >= 0 && rhs < 64 ? rhs : 64); });
}

Value ShiftRightOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  DType type = dtypeOf(getType());
  Value lhs = b.read(getLhs(), at), rhs = b.read(getRhs(), at);
  if (isUnsigned(type))
    return buildShift<arith::ShRUIOp>(b, type, lhs, rhs, b.integer(type, 0));
  Value sign = arith::ShRSIOp::create(b, lhs, b.integer(type, 8 * byteSizeOf(type) - 1));
  return buildShift<arith::ShRSIOp>(b, type, lhs, rhs, sign);
}

Gradients ShiftRightOp::buildGradients(ExprBuilder &, Expr) { return {}; }

RankedTensorType CompareOp::inferType() {
  if (getLhs().getType() != getRhs().getType())
    return invalid(*this, "needs operands of one type and shape, but has {0} and {1}",
                   formatType(getLhs().getType()), formatType(getRhs().getType()));
  return getLhs().getType().clone(toType(DType::Bool, getContext()));
}

static bool holds(Predicate predicate, std::partial_ordering order) {
  switch (predicate) {
  case Predicate::Eq:
    return order == 0;
  case Predicate::Ne:
    return order != 0;
  case Predicate::Lt:
    return order < 0;
  case Predicate::Le:
    return order <= 0;
  case Predicate::Gt:
    return order > 0;
  case Predicate::Ge:
    return order >= 0;
  }
  llvm_unreachable("unknown predicate");
}

Tensor CompareOp::evaluate(ArrayRef<Tensor> operands) {
  const Tensor &lhs = operands[0], &rhs = operands[1];
  Tensor result(getType());
  Predicate predicate = getPredicate();
  for (int64_t i = 0, count = result.size(); i < count; ++i)
    result.setInteger(i, isFloat(lhs.dtype()) ? holds(predicate, lhs.real(i) <=> rhs.real(i))
                                              : holds(predicate, lhs.whole(i) <=> rhs.whole(i)));
  return result;
}

Value CompareOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Value lhs = b.read(getLhs(), at);
  return b.compare(getPredicate(), dtypeOf(getLhs()), lhs, b.read(getRhs(), at));
}

Gradients CompareOp::buildGradients(ExprBuilder &, Expr) { return {}; }

RankedTensorType SelectOp::inferType() {
  RankedTensorType type = getOnTrue().getType();
  if (getOnFalse().getType() != type)
    return invalid(*this, "needs choices of one type and shape, but has {0} and {1}",
                   formatType(type), formatType(getOnFalse().getType()));
  if (dtypeOf(getCondition()) != DType::Bool || sizesOf(getCondition()) != sizesOf(type))
    return invalid(*this, "needs a boolean condition of shape {0}", sizesOf(type).str());
  return type;
}

Tensor SelectOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result(getType());
  for (int64_t i = 0, count = result.size(); i < count; ++i)
    result.setFrom(i, operands[operands[0].integer(i) ? 1 : 2], i);
  return result;
}

Value SelectOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Value condition = b.read(getCondition(), at), onTrue = b.read(getOnTrue(), at);
  return b.select(condition, onTrue, b.read(getOnFalse(), at));
}

Gradients SelectOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr condition = b(getCondition());
  return {Expr(), select(condition, dy, 0), select(condition, 0, dy)};
}

RankedTensorType CastOp::inferType() { return withSizes(getType(), sizesOf(getX())); }

Tensor CastOp::evaluate(ArrayRef<Tensor> operands) {
  return operands[0].converted(dtypeOf(getType()));
}

Value CastOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return b.convert(b.read(getX(), at), dtypeOf(getX()), dtypeOf(getType()));
}

Gradients CastOp::buildGradients(ExprBuilder &, Expr dy) { return {dy.cast(dtypeOf(getX()))}; }

RankedTensorType BitcastOp::inferType() {
  auto [real, whole] = std::minmax({dtypeOf(getX()), dtypeOf(getType())});
  if ((real != DType::F32 || whole != DType::I32) && (real != DType::F64 || whole != DType::I64))
    return invalid(*this, "goes between f32 and i32, or f64 and i64, and not {0} and {1}",
                   nameOf(real), nameOf(whole));
  return withSizes(getType(), sizesOf(getX()));
}

Tensor BitcastOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result = Tensor::uninitialized(dtypeOf(getType()), operands[0].shape());
  std::copy_n(operands[0].data(), result.byteSize(), result.data());
  return result;
}

Value BitcastOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return arith::BitcastOp::create(b, b.typeFor(dtypeOf(getType())), b.read(getX(), at));
}

Gradients BitcastOp::buildGradients(ExprBuilder &, Expr) { return {}; }

} // namespace ingot
