// Elementwise arithmetic: for each op its meaning, its code and its gradient.

#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

namespace ingot {

template <typename FloatOp, typename IntegerOp>
static Value build(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  if (isFloat(type))
    return FloatOp::create(b, lhs, rhs);
  return IntegerOp::create(b, lhs, rhs);
}

static Value equals(ElementBuilder &b, DType type, Value x, double number) {
  return b.compare(Predicate::Eq, type, x, b.real(type, number));
}

/// A signed divisor that cannot trap: 1 in place of 0 and of -1.
static Value safeDivisor(ElementBuilder &b, DType type, Value divisor) {
  Value traps = equals(b, type, divisor, 0);
  if (!isUnsigned(type))
    traps = arith::OrIOp::create(b, traps, equals(b, type, divisor, -1));
  return b.select(traps, b.integer(type, 1), divisor);
}

double AddOp::onReals(double lhs, double rhs) { return lhs + rhs; }
Whole AddOp::onIntegers(Whole lhs, Whole rhs) {
  __builtin_add_overflow(lhs, rhs, &lhs);
  return lhs;
}
Value AddOp::onScalars(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  return build<arith::AddFOp, arith::AddIOp>(b, type, lhs, rhs);
}
Gradients AddOp::buildGradients(ExprBuilder &, Expr dy) { return {dy, dy}; }

double SubOp::onReals(double lhs, double rhs) { return lhs - rhs; }
Whole SubOp::onIntegers(Whole lhs, Whole rhs) {
  __builtin_sub_overflow(lhs, rhs, &lhs);
  return lhs;
}
Value SubOp::onScalars(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  return build<arith::SubFOp, arith::SubIOp>(b, type, lhs, rhs);
}
Gradients SubOp::buildGradients(ExprBuilder &, Expr dy) { return {dy, -dy}; }

double MulOp::onReals(double lhs, double rhs) { return lhs * rhs; }
Whole MulOp::onIntegers(Whole lhs, Whole rhs) {
  __builtin_mul_overflow(lhs, rhs, &lhs);
  return lhs;
}
Value MulOp::onScalars(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  return build<arith::MulFOp, arith::MulIOp>(b, type, lhs, rhs);
}
Gradients MulOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {dy * b(getRhs()), dy * b(getLhs())};
}

double DivOp::onReals(double lhs, double rhs) { return lhs / rhs; }
Whole DivOp::onIntegers(Whole lhs, Whole rhs) { return rhs == 0 ? 0 : lhs / rhs; }
Value DivOp::onScalars(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  if (isFloat(type))
    return arith::DivFOp::create(b, lhs, rhs);
  Value divisor = safeDivisor(b, type, rhs), quotient;
  if (isUnsigned(type)) {
    quotient = arith::DivUIOp::create(b, lhs, divisor);
  } else {
    quotient = arith::DivSIOp::create(b, lhs, divisor);
    Value negated = NegOp::onScalars(b, type, lhs);
    quotient = b.select(equals(b, type, rhs, -1), negated, quotient);
  }
  return b.select(equals(b, type, rhs, 0), rhs, quotient);
}
Gradients DivOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr scaled = dy / b(getRhs());
  return {scaled, -(scaled * b(getResult()))};
}

template <typename Number>
static Number withDivisorSign(Number remainder, Number divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}
double ModOp::onReals(double lhs, double rhs) {
  return rhs == 0 ? 0 : withDivisorSign(std::fmod(lhs, rhs), rhs);
}
Whole ModOp::onIntegers(Whole lhs, Whole rhs) {
  return rhs == 0 ? 0 : withDivisorSign(lhs % rhs, rhs);
}
Value ModOp::onScalars(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  Value divisor = isFloat(type) ? rhs : safeDivisor(b, type, rhs);
  if (isUnsigned(type))
    return arith::RemUIOp::create(b, lhs, divisor);
  Value zero = b.real(type, 0);
  Value remainder = build<arith::RemFOp, arith::RemSIOp>(b, type, lhs, divisor);
  Value negative = b.compare(Predicate::Lt, type, remainder, zero);
  Value positive = b.compare(Predicate::Gt, type, remainder, zero);
  Value wrongSign = b.select(b.compare(Predicate::Lt, type, rhs, zero), positive, negative);
  remainder = b.select(wrongSign, AddOp::onScalars(b, type, remainder, rhs), remainder);
  return b.select(equals(b, type, rhs, 0), zero, remainder);
}
Gradients ModOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {dy, -(dy * apply<FloorOp>(b(getLhs()) / b(getRhs())))};
}

static Value buildExtreme(ElementBuilder &b, Predicate wins, DType type, Value lhs, Value rhs) {
  // Against a number, as in a clip, one comparison will do. Only zeros can tie and yet differ.
  if (llvm::APFloat bound(0.0);
      mlir::matchPattern(rhs, mlir::m_ConstantFloat(&bound)) && !bound.isNaN()) {
    Predicate winsOrTies = wins == Predicate::Gt ? Predicate::Ge : Predicate::Le;
    return b.select(b.compare(bound.isZero() ? winsOrTies : wins, type, rhs, lhs), rhs, lhs);
  }
  // Any comparison with NaN picks `rhs`, so only a NaN on the left needs a second look.
  Value result = b.select(b.compare(wins, type, lhs, rhs), lhs, rhs);
  return isFloat(type) ? b.select(b.compare(Predicate::Ne, type, lhs, lhs), lhs, result) : result;
}

/// At a tie the whole gradient goes to the left operand.
static Gradients routeGradient(Expr leftWins, Expr dy) {
  return {select(leftWins, dy, 0), select(leftWins, 0, dy)};
}

double MaxOp::onReals(double lhs, double rhs) { return std::isnan(lhs) || lhs > rhs ? lhs : rhs; }
Whole MaxOp::onIntegers(Whole lhs, Whole rhs) { return std::max(lhs, rhs); }
Value MaxOp::onScalars(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  return buildExtreme(b, Predicate::Gt, type, lhs, rhs);
}
Gradients MaxOp::buildGradients(ExprBuilder &b, Expr dy) {
  return routeGradient(compare(Predicate::Ge, b(getLhs()), b(getRhs())), dy);
}

double MinOp::onReals(double lhs, double rhs) { return std::isnan(lhs) || lhs < rhs ? lhs : rhs; }
Whole MinOp::onIntegers(Whole lhs, Whole rhs) { return std::min(lhs, rhs); }
Value MinOp::onScalars(ElementBuilder &b, DType type, Value lhs, Value rhs) {
  return buildExtreme(b, Predicate::Lt, type, lhs, rhs);
}
Gradients MinOp::buildGradients(ExprBuilder &b, Expr dy) {
  return routeGradient(compare(Predicate::Le, b(getLhs()), b(getRhs())), dy);
}

double NegOp::onReals(double x) { return -x; }
Whole NegOp::onIntegers(Whole x) { return SubOp::onIntegers(0, x); }
Value NegOp::onScalars(ElementBuilder &b, DType type, Value x) {
  if (isFloat(type))
    return arith::NegFOp::create(b, x);
  return arith::SubIOp::create(b, b.integer(type, 0), x);
}
Gradients NegOp::buildGradients(ExprBuilder &, Expr dy) { return {-dy}; }

double AbsOp::onReals(double x) { return std::abs(x); }
Whole AbsOp::onIntegers(Whole x) { return x < 0 ? NegOp::onIntegers(x) : x; }
Value AbsOp::onScalars(ElementBuilder &b, DType type, Value x) {
  if (isFloat(type))
    return math::AbsFOp::create(b, x);
  return isUnsigned(type) ? x : math::AbsIOp::create(b, x);
}
Gradients AbsOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr x = b(getX());
  Expr belowZero = select(compare(Predicate::Lt, x, 0), -dy, 0);
  return {select(compare(Predicate::Gt, x, 0), dy, belowZero)};
}

double ReluOp::onReals(double x) { return x <= 0 ? 0 : x; }
Whole ReluOp::onIntegers(Whole x) { return std::max<Whole>(x, 0); }
Value ReluOp::onScalars(ElementBuilder &b, DType type, Value x) {
  Value zero = b.real(type, 0);
  return b.select(b.compare(Predicate::Le, type, x, zero), zero, x);
}
Gradients ReluOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {select(compare(Predicate::Gt, b(getResult()), 0), dy, 0)};
}

double FloorOp::onReals(double x) { return std::floor(x); }
Value FloorOp::onScalars(ElementBuilder &b, DType, Value x) { return math::FloorOp::create(b, x); }
Gradients FloorOp::buildGradients(ExprBuilder &, Expr) { return {}; }

} // namespace ingot
