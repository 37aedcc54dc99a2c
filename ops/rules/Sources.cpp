#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

namespace ingot {

//===--- constant ---===//

RankedTensorType ConstantOp::inferType() { return getType(); }

Tensor ConstantOp::getScalar() {
  Tensor scalar(dtypeOf(getType()), {});
  if (auto real = dyn_cast<mlir::FloatAttr>(getValue()))
    scalar.setReal(0, real.getValueAsDouble());
  else
    scalar.setInteger(0, cast<mlir::IntegerAttr>(getValue()).getInt());
  return scalar;
}

Tensor ConstantOp::evaluate(ArrayRef<Tensor>) {
  return getScalar().strided(getType().getShape(), Shape(getType().getRank(), 0));
}

Value ConstantOp::buildElement(ElementBuilder &b, ArrayRef<Index>) {
  Tensor scalar = getScalar();
  DType type = scalar.dtype();
  return isFloat(type) ? b.real(type, scalar.real(0)) : b.integer(type, scalar.integer(0));
}

Reads ConstantOp::getReads(unsigned) { llvm_unreachable("a constant has no operands"); }
SliceAxes ConstantOp::getSliceAxes(int64_t) { return Axes(); }
Gradients ConstantOp::buildGradients(ExprBuilder &, Expr) { return {}; }

//===--- size ---===//

RankedTensorType SizeOp::inferType() {
  if (getValue().size() != 1)
    return invalid(*this, "needs one size, but has {0}", getValue().str());
  return getType().clone(toType(DType::I64, getContext()));
}

Tensor SizeOp::evaluate(ArrayRef<Tensor>) {
  Tensor result(getType());
  for (int64_t i = 0, count = result.size(); i < count; ++i)
    result.setInteger(i, getValue().shape()[0]);
  return result;
}

Value SizeOp::buildElement(ElementBuilder &b, ArrayRef<Index>) { return b.valueOf(getValue()[0]); }
Reads SizeOp::getReads(unsigned) { llvm_unreachable("a size has no operands"); }
Gradients SizeOp::buildGradients(ExprBuilder &, Expr) { return {}; }

//===--- iota ---===//

RankedTensorType IotaOp::inferType() { return getType().clone(toType(DType::I64, getContext())); }

Tensor IotaOp::evaluate(ArrayRef<Tensor>) {
  Tensor result(getType());
  for (int64_t i = 0, count = result.size(); i < count; ++i)
    result.setInteger(i, i);
  return result;
}

Value IotaOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return b.valueOf(linearize(at, sizesOf(getType())));
}

Reads IotaOp::getReads(unsigned) { llvm_unreachable("iota has no operands"); }
Gradients IotaOp::buildGradients(ExprBuilder &, Expr) { return {}; }

//===--- uniform ---===//

// SplitMix64 (Steele, Lea and Flood): element `i` is the mix of `key + (i + 1) * increment`, and
// the key is the same function of the mixed seed and the stream.
constexpr uint64_t increment = 0x9E3779B97F4A7C15;
constexpr std::pair<int, uint64_t> mixRounds[] = {
    {30, 0xBF58476D1CE4E5B9}, {27, 0x94D049BB133111EB}, {31, 1}};
constexpr int significandBits = 24;
constexpr double spacing = 1.0 / (1 << significandBits);

RankedTensorType UniformRandomOp::inferType() {
  if (dtypeOf(getSeed()) != DType::I64 || sizesOf(getSeed()) != Sizes{1})
    return invalid(*this, "needs a seed of i64 (1), but has {0}", formatType(getSeed().getType()));
  return getType().clone(toType(DType::F32, getContext()));
}

Tensor UniformRandomOp::evaluate(ArrayRef<Tensor> operands) {
  auto draw = [](uint64_t key, uint64_t position) {
    uint64_t bits = key + (position + 1) * increment;
    for (auto [shift, factor] : mixRounds)
      bits = (bits ^ (bits >> shift)) * factor;
    return bits;
  };
  uint64_t key = draw(draw(operands[0].integer(0), 0), getStream());
  Tensor result(getType());
  for (int64_t i = 0, count = result.size(); i < count; ++i)
    result.setReal(i, static_cast<double>(draw(key, i) >> (64 - significandBits)) * spacing);
  return result;
}

Value UniformRandomOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  auto number = [&](uint64_t bits) { return b.integer(DType::I64, std::bit_cast<int64_t>(bits)); };
  auto draw = [&](Value key, const Index &position) {
    Value count = b.valueOf(position + 1);
    Value bits = arith::AddIOp::create(b, key, arith::MulIOp::create(b, count, number(increment)));
    for (auto [shift, factor] : mixRounds) {
      bits = arith::XOrIOp::create(b, bits, arith::ShRUIOp::create(b, bits, number(shift)));
      bits = arith::MulIOp::create(b, bits, number(factor));
    }
    return bits;
  };
  Value key = draw(draw(b.read(getSeed(), Index(0)), 0), getStreamAttr().getInt());
  Value bits = draw(key, linearize(at, sizesOf(getType())));
  bits = arith::ShRUIOp::create(b, bits, number(64 - significandBits));
  Value whole = b.convert(b.convert(bits, DType::I64, DType::I32), DType::I32, DType::F32);
  return arith::MulFOp::create(b, whole, b.real(DType::F32, spacing));
}

Reads UniformRandomOp::getReads(unsigned) { return Reads::Repeatedly; }
Gradients UniformRandomOp::buildGradients(ExprBuilder &, Expr) { return {}; }

} // namespace ingot
