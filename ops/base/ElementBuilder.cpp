#include "ops/base/ElementBuilder.h"

#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numbers>

namespace ingot {

static unsigned bitsOf(Type type) {
  return mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth();
}

static bool isInteger(Value element) { return mlir::getElementTypeOrSelf(element).isInteger(); }

DType chooseTotalType(ReduceKind kind, DType type, const Size &count) {
  // The error of a float32 sum grows with its length.
  constexpr int64_t longestFloat32Sum = 1024;
  return isFloat(type) && kind == ReduceKind::Sum && count.max() > longestFloat32Sum ? DType::F64
                                                                                     : type;
}

Type ElementBuilder::typeFor(DType type) {
  if (isFloat(type))
    return widen(type == DType::F64 ? getF64Type() : getF32Type());
  return widen(getIntegerType(bitsOf(toType(type, getContext()))));
}

Value ElementBuilder::constant(mlir::TypedAttr scalar) {
  if (auto vector = dyn_cast<ShapedType>(widen(scalar.getType())))
    return arith::ConstantOp::create(*this, mlir::DenseElementsAttr::get(vector, scalar));
  return arith::ConstantOp::create(*this, scalar);
}

Value ElementBuilder::real(DType type, double value) {
  Tensor rounded(type, {});
  rounded.setReal(0, value);
  if (!isFloat(type))
    return integer(type, rounded.integer(0));
  return constant(getFloatAttr(mlir::getElementTypeOrSelf(typeFor(type)), rounded.real(0)));
}

Value ElementBuilder::integer(DType type, int64_t value) {
  Type scalar = mlir::getElementTypeOrSelf(typeFor(type));
  return constant(getIntegerAttr(scalar, llvm::APInt(64, value).trunc(bitsOf(scalar))));
}

Value ElementBuilder::round(Value element, DType type) {
  if (type != DType::F16 && type != DType::BF16)
    return element;
  Value narrow = arith::TruncFOp::create(*this, widen(toType(type, getContext())), element);
  return arith::ExtFOp::create(*this, element.getType(), narrow);
}

Value ElementBuilder::floatToInteger(Value element, DType from, DType to) {
  DType wide = byteSizeOf(to) == 8 || to == DType::U32 ? DType::I64 : DType::I32;
  int bits = wide == DType::I64 ? 64 : 32;
  DType held = from == DType::F64 ? DType::F64 : DType::F32;
  auto holds = [&](Predicate predicate, double limit) {
    return compare(predicate, held, element, real(held, limit));
  };
  // `fptosi` is poison out of range, which a select that does not pick it discards.
  Value result = arith::FPToSIOp::create(*this, typeFor(wide), element);
  double limit = std::ldexp(1.0, bits - 1);
  result = select(holds(Predicate::Ge, limit), integer(wide, llvm::maxIntN(bits)), result);
  result = select(holds(Predicate::Le, -limit), integer(wide, llvm::minIntN(bits)), result);
  result = select(compare(Predicate::Ne, held, element, element), integer(wide, 0), result);
  if (to != DType::U64)
    return convert(result, wide, to);
  Value excess = arith::SubFOp::create(*this, element, real(held, limit));
  Value high =
      arith::AddIOp::create(*this, floatToInteger(excess, held, wide), integer(wide, INT64_MIN));
  return select(holds(Predicate::Ge, limit), high, result);
}

Value ElementBuilder::convert(Value element, DType from, DType to) {
  if (from == to)
    return element;
  if (to == DType::Bool)
    return compare(Predicate::Ne, from, element, real(from, 0));
  if (isFloat(from) && !isFloat(to))
    return floatToInteger(element, from, to);

  Type type = typeFor(to);
  bool narrows = bitsOf(type) < bitsOf(element.getType());
  if (type == element.getType())
    return round(element, to);
  if (isFloat(from) && narrows)
    return round(arith::TruncFOp::create(*this, type, element), to);
  if (isFloat(from))
    return arith::ExtFOp::create(*this, type, element);
  if (isFloat(to) && isUnsigned(from))
    return round(arith::UIToFPOp::create(*this, type, element), to);
  if (isFloat(to))
    return round(arith::SIToFPOp::create(*this, type, element), to);
  if (narrows)
    return arith::TruncIOp::create(*this, type, element);
  if (auto cut = element.getDefiningOp<arith::TruncIOp>();
      cut && cut.getIn().getType() == type &&
      (isUnsigned(from) ? cut.hasNoUnsignedWrap() : cut.hasNoSignedWrap()))
    return cut.getIn();
  if (isUnsigned(from))
    return arith::ExtUIOp::create(*this, type, element);
  return arith::ExtSIOp::create(*this, type, element);
}

Value ElementBuilder::centre(Value element, DType type, int64_t zeroPoint) {
  if (!isByte(type))
    return element;
  Value wide = convert(element, type, DType::I32);
  return arith::SubIOp::create(*this, wide, integer(DType::I32, zeroPoint));
}

Value ElementBuilder::compare(Predicate predicate, DType type, Value lhs, Value rhs) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  // In the order of `Predicate`.
  static constexpr F floats[] = {F::OEQ, F::UNE, F::OLT, F::OLE, F::OGT, F::OGE};
  static constexpr I signeds[] = {I::eq, I::ne, I::slt, I::sle, I::sgt, I::sge};
  static constexpr I unsigneds[] = {I::eq, I::ne, I::ult, I::ule, I::ugt, I::uge};
  auto i = llvm::to_underlying(predicate);
  if (isFloat(type))
    return arith::CmpFOp::create(*this, floats[i], lhs, rhs);
  return arith::CmpIOp::create(*this, isUnsigned(type) ? unsigneds[i] : signeds[i], lhs, rhs);
}

Value ElementBuilder::select(Value condition, Value onTrue, Value onFalse) {
  return arith::SelectOp::create(*this, condition, onTrue, onFalse);
}

Value ElementBuilder::combine(ReduceKind kind, DType type, Value lhs, Value rhs) {
  switch (kind) {
  case ReduceKind::Sum:
    return AddOp::onScalars(*this, type, lhs, rhs);
  case ReduceKind::Product:
    return MulOp::onScalars(*this, type, lhs, rhs);
  case ReduceKind::Max:
    return MaxOp::onScalars(*this, type, lhs, rhs);
  case ReduceKind::Min:
    return MinOp::onScalars(*this, type, lhs, rhs);
  }
  llvm_unreachable("unknown reduction");
}

Value ElementBuilder::multiplyAdd(Value lhs, Value rhs, Value addend) {
  if (isInteger(lhs))
    return arith::AddIOp::create(*this, addend, productTerm(lhs, rhs));
  return math::FmaOp::create(*this, lhs, rhs, addend);
}

Value ElementBuilder::productTerm(Value lhs, Value rhs) {
  if (isInteger(lhs))
    return arith::MulIOp::create(*this, lhs, rhs);
  return arith::MulFOp::create(*this, lhs, rhs, arith::FastMathFlags::contract);
}

Value ElementBuilder::accumulate(ReduceKind kind, DType type, Value total, Value term) {
  auto factors = term.getDefiningOp<arith::MulFOp>();
  if (!factors || factors.getFastmath() != arith::FastMathFlags::contract)
    return combine(kind, type, total, term);
  total = multiplyAdd(factors.getLhs(), factors.getRhs(), total);
  factors.erase();
  return total;
}

Value ElementBuilder::sigmoid(DType type, Value x) {
  // exp(-|x|) cannot overflow.
  Value one = real(type, 1), magnitude = math::AbsFOp::create(*this, x);
  Value decay = math::ExpOp::create(*this, arith::NegFOp::create(*this, magnitude));
  Value numerator = select(compare(Predicate::Lt, type, x, real(type, 0)), decay, one);
  return arith::DivFOp::create(*this, numerator, arith::AddFOp::create(*this, one, decay));
}

Value ElementBuilder::normalShare(DType type, Value x) {
  Value scaled = arith::MulFOp::create(*this, x, real(type, -1 / std::numbers::sqrt2));
  return arith::MulFOp::create(*this, math::ErfcOp::create(*this, scaled), real(type, 0.5));
}

Value ElementBuilder::identity(ReduceKind kind, DType type) {
  if (kind == ReduceKind::Sum || kind == ReduceKind::Product)
    return real(type, kind == ReduceKind::Sum ? 0 : 1);
  bool least = kind == ReduceKind::Max;
  if (isFloat(type))
    return real(type, least ? -HUGE_VAL : HUGE_VAL);
  if (isUnsigned(type))
    return integer(type, least ? 0 : -1);
  unsigned bits = bitsOf(typeFor(type));
  return integer(type, least ? llvm::minIntN(bits) : llvm::maxIntN(bits));
}

} // namespace ingot
