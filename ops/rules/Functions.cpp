// Elementwise functions of reals: for each op its meaning, its code and its gradient.
//
// tanh, sigmoid and softplus differentiate from their result and softsign from its input, on
// every device, so what the backward pass keeps alive never depends on the back end.

#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

namespace ingot {

double PowOp::onReals(double lhs, double rhs) { return std::pow(lhs, rhs); }
Value PowOp::onScalars(ElementBuilder &b, DType, Value lhs, Value rhs) {
  return math::PowFOp::create(b, lhs, rhs);
}
Gradients PowOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr base = b(getLhs()), exponent = b(getRhs());
  return {dy * exponent * apply<PowOp>(base, exponent - 1),
          dy * b(getResult()) * apply<LogOp>(base)};
}

double SqrtOp::onReals(double x) { return std::sqrt(x); }
Value SqrtOp::onScalars(ElementBuilder &b, DType, Value x) { return math::SqrtOp::create(b, x); }
Gradients SqrtOp::buildGradients(ExprBuilder &b, Expr dy) { return {dy * 0.5 / b(getResult())}; }

double ExpOp::onReals(double x) { return std::exp(x); }
Value ExpOp::onScalars(ElementBuilder &b, DType, Value x) { return math::ExpOp::create(b, x); }
Gradients ExpOp::buildGradients(ExprBuilder &b, Expr dy) { return {dy * b(getResult())}; }

double Expm1Op::onReals(double x) { return std::expm1(x); }
Value Expm1Op::onScalars(ElementBuilder &b, DType, Value x) { return math::ExpM1Op::create(b, x); }
Gradients Expm1Op::buildGradients(ExprBuilder &b, Expr dy) {
  return {dy * apply<ExpOp>(b(getX()))};
}

double LogOp::onReals(double x) { return std::log(x); }
Value LogOp::onScalars(ElementBuilder &b, DType, Value x) { return math::LogOp::create(b, x); }
Gradients LogOp::buildGradients(ExprBuilder &b, Expr dy) { return {dy / b(getX())}; }

double Log1pOp::onReals(double x) { return std::log1p(x); }
Value Log1pOp::onScalars(ElementBuilder &b, DType, Value x) { return math::Log1pOp::create(b, x); }
Gradients Log1pOp::buildGradients(ExprBuilder &b, Expr dy) { return {dy / (b(getX()) + 1)}; }

double SinOp::onReals(double x) { return std::sin(x); }
Value SinOp::onScalars(ElementBuilder &b, DType, Value x) { return math::SinOp::create(b, x); }
Gradients SinOp::buildGradients(ExprBuilder &b, Expr dy) { return {dy * apply<CosOp>(b(getX()))}; }

double CosOp::onReals(double x) { return std::cos(x); }
Value CosOp::onScalars(ElementBuilder &b, DType, Value x) { return math::CosOp::create(b, x); }
Gradients CosOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {-(dy * apply<SinOp>(b(getX())))};
}

double AtanOp::onReals(double x) { return std::atan(x); }
Value AtanOp::onScalars(ElementBuilder &b, DType, Value x) { return math::AtanOp::create(b, x); }
Gradients AtanOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {dy / (b(getX()) * b(getX()) + 1)};
}

double TanhOp::onReals(double x) { return std::tanh(x); }
Value TanhOp::onScalars(ElementBuilder &b, DType, Value x) { return math::TanhOp::create(b, x); }
Gradients TanhOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr y = b(getResult());
  return {dy * (1 - y * y)};
}

double ErfOp::onReals(double x) { return std::erf(x); }
Value ErfOp::onScalars(ElementBuilder &b, DType, Value x) { return math::ErfOp::create(b, x); }
Gradients ErfOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr x = b(getX());
  return {dy * (apply<ExpOp>(-(x * x)) * (2 * std::numbers::inv_sqrtpi))};
}

/// A function of a narrow type is computed in full precision.
static DType heldAs(DType type) { return type == DType::F64 ? type : DType::F32; }

double GeluOp::onReals(double x) { return x * (std::erfc(-x / std::numbers::sqrt2) / 2); }
Value GeluOp::onScalars(ElementBuilder &b, DType type, Value x) {
  return arith::MulFOp::create(b, x, b.normalShare(heldAs(type), x));
}
Gradients GeluOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr x = b(getX()), share = (apply<ErfOp>(x * (1 / std::numbers::sqrt2)) + 1) * 0.5;
  Expr density = apply<ExpOp>(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  return {dy * (share + x * density)};
}

/// exp(-|x|), which cannot overflow.
static Value buildDecay(ElementBuilder &b, Value x) {
  return math::ExpOp::create(b, arith::NegFOp::create(b, math::AbsFOp::create(b, x)));
}

double SigmoidOp::onReals(double x) { return 1 / (1 + std::exp(-x)); }
Value SigmoidOp::onScalars(ElementBuilder &b, DType type, Value x) {
  return b.sigmoid(heldAs(type), x);
}
Gradients SigmoidOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr y = b(getResult());
  return {dy * (y * (1 - y))};
}

double SoftplusOp::onReals(double x) {
  return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x));
}
Value SoftplusOp::onScalars(ElementBuilder &b, DType type, Value x) {
  Value excess = math::Log1pOp::create(b, buildDecay(b, x));
  return arith::AddFOp::create(b, ReluOp::onScalars(b, type, x), excess);
}
Gradients SoftplusOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {dy * -apply<Expm1Op>(-b(getResult()))};
}

double SoftsignOp::onReals(double x) { return x / (1 + std::abs(x)); }
Value SoftsignOp::onScalars(ElementBuilder &b, DType type, Value x) {
  Value magnitude = math::AbsFOp::create(b, x);
  return arith::DivFOp::create(b, x, arith::AddFOp::create(b, b.real(type, 1), magnitude));
}
Gradients SoftsignOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr denominator = apply<AbsOp>(b(getX())) + 1;
  return {dy / (denominator * denominator)};
}

} // namespace ingot
