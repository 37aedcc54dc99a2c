#include "ops/base/BulkLoops.h"
#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>
#include <cmath>

namespace ingot {

static bool isCodeType(DType type) {
  return isByte(type) || type == DType::I16 || type == DType::U16;
}

/// Checks that the scale and the zero point suit the first operand.
static RankedTensorType inferScaled(Operation *op, DType result) {
  Sizes whole = sizesOf(op->getOperand(0));
  auto stretches = [](const Size &own, const Size &wanted) { return own == 1 || own == wanted; };
  for (Value parameter : op->getOperands().drop_front())
    if (!std::ranges::equal(sizesOf(parameter), whole, stretches))
      return invalid(op, "cannot stretch a scale or zero point of shape {0} to {1}",
                     sizesOf(parameter).str(), whole.str());
  if (DType scale = dtypeOf(op->getOperand(1)); scale != DType::F32)
    return invalid(op, "needs a scale of f32, but has {0}", nameOf(scale));
  return makeTensorType(whole, toType(result, op->getContext()));
}

static RankedTensorType refuseRounding(Operation *op, DType from, DType to) {
  return invalid(op, "turns f32 into integers of 8 or 16 bits, not {0} into {1}", nameOf(from),
                 nameOf(to));
}

//===--- quantize ---===//

RankedTensorType QuantizeOp::inferType() {
  DType from = dtypeOf(getValues()), to = dtypeOf(getZeroPoint());
  return from == DType::F32 && isCodeType(to) ? inferScaled(*this, to)
                                              : refuseRounding(*this, from, to);
}

Expr QuantizeOp::decompose(ExprBuilder &b) {
  return apply<NearestOp>(b(getValues()) / b(getScale()), b(getZeroPoint()));
}

Gradients QuantizeOp::buildGradients(ExprBuilder &, Expr) { return {}; }

//===--- dequantize ---===//

RankedTensorType DequantizeOp::inferType() {
  DType type = dtypeOf(getCodes());
  if ((!isCodeType(type) && type != DType::I32) || dtypeOf(getZeroPoint()) != type)
    return invalid(*this, "needs codes and a zero point of one integer type, but has {0} and {1}",
                   nameOf(type), nameOf(dtypeOf(getZeroPoint())));
  return inferScaled(*this, DType::F32);
}

static Expr countSteps(ExprBuilder &b, DequantizeOp op) {
  Expr codes = b(op.getCodes()).cast(DType::I32);
  return (codes - b(op.getZeroPoint()).cast(DType::I32)).cast(DType::F32);
}

Expr DequantizeOp::decompose(ExprBuilder &b) { return countSteps(b, *this) * b(getScale()); }

Gradients DequantizeOp::buildGradients(ExprBuilder &b, Expr dy) {
  Axes shared = sequence(0, dy.rank());
  llvm::erase_if(shared, [&](int64_t axis) { return sizesOf(getScale())[axis] != 1; });
  return {Expr(), (dy * countSteps(b, *this)).sum(shared)};
}

//===--- nearest ---===//

RankedTensorType NearestOp::inferType() {
  DType from = dtypeOf(getSteps()), to = dtypeOf(getZeroPoint());
  if (from != DType::F32 || !isCodeType(to))
    return refuseRounding(*this, from, to);
  if (sizesOf(getSteps()) != sizesOf(getZeroPoint()))
    return invalid(*this, "needs a zero point of shape {0}", sizesOf(getSteps()).str());
  return getZeroPoint().getType();
}

Tensor NearestOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor codes(getType());
  std::pair<double, double> range = rangeOf(codes.dtype());
  forRanges(codes.size(), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      double code = std::nearbyint(operands[0].real(i)) + operands[1].real(i);
      codes.setReal(i, std::fmin(std::fmax(code, range.first), range.second));
    }
  });
  return codes;
}

Value NearestOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  constexpr DType f32 = DType::F32, i32 = DType::I32;
  DType type = dtypeOf(getType());
  auto [least, most] = rangeOf(type);
  Value steps = b.read(getSteps(), at), zero = b.read(getZeroPoint(), at);
  for (auto [inside, code] : {std::pair(Predicate::Gt, least), {Predicate::Lt, most}}) {
    Value limit = b.createOrFold<arith::SubFOp>(b.real(f32, static_cast<double>(code)),
                                                b.convert(zero, type, f32));
    steps = b.select(b.compare(inside, f32, steps, limit), steps, limit);
  }
  // Adding this leaves no bit for a fraction, and the whole number in the lowest bits.
  constexpr float shifter = 0x1.8p23;
  Value shifted = arith::AddFOp::create(b, steps, b.real(f32, shifter));
  Value bits = arith::BitcastOp::create(b, b.typeFor(i32), shifted);
  Value offset = arith::SubIOp::create(b, b.convert(zero, type, i32),
                                       b.integer(i32, std::bit_cast<int32_t>(shifter)));
  // A reader in the same kernel that widens the code again then gets it for nothing.
  auto fits =
      isUnsigned(type) ? arith::IntegerOverflowFlags::nuw : arith::IntegerOverflowFlags::nsw;
  return arith::TruncIOp::create(b, b.typeFor(type), arith::AddIOp::create(b, bits, offset), fits);
}

Gradients NearestOp::buildGradients(ExprBuilder &, Expr) { return {}; }

//===--- lookup ---===//

RankedTensorType LookupOp::inferType() {
  if (!isByte(dtypeOf(getCodes())) || !isByte(dtypeOf(getTable())) ||
      sizesOf(getTable()) != Sizes{entries})
    return invalid(*this, "needs codes of 8 bits, and a table of 256 such");
  return withSizes(getTable().getType(), sizesOf(getCodes()));
}

Tensor LookupOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result(getType());
  for (int64_t i = 0; i < result.size(); ++i)
    result.setFrom(i, operands[1], static_cast<uint8_t>(operands[0].integer(i)));
  return result;
}

Value LookupOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return b.lookUp(getTable(), b.read(getCodes(), at), at);
}

Reads LookupOp::getReads(unsigned operand) {
  return operand == 0 ? Reads::SamePosition : Reads::Repeatedly;
}

//===--- measured ---===//

RankedTensorType MeasuredOp::inferType() { return cast<RankedTensorType>(getNumbers().getType()); }

Tensor MeasuredOp::evaluate(ArrayRef<Tensor>) {
  Tensor result(getType());
  llvm::copy(getNumbers().getValues<float>(), reinterpret_cast<float *>(result.data()));
  return result;
}

} // namespace ingot
