#include "ops/compose/Activations.h"

#include <cmath>
#include <numbers>

namespace ingot {

Expr leakyRelu(Expr x, Operand slope, AtZero atZero) {
  if (atZero == AtZero::AsBelow) {
    Expr isPositive = x > 0;
    return select(isPositive, x, x * slope);
  }
  Expr scaled = x * slope;
  return select(x < 0, scaled, x);
}

Expr elu(Expr x, double alpha, double width) {
  // The unused side must stay finite, or its zero gradient would become NaN.
  Expr isPositive = x > 0, below = apply<Expm1Op>(select(isPositive, 0, x) / width);
  return select(isPositive, x, below * alpha);
}

Expr selu(Expr x, double alpha, double scale) { return elu(x, alpha) * scale; }

Expr hardSigmoid(Expr x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }

Expr swish(Expr x, double alpha) {
  Expr wide = x.widened();
  return (wide * apply<SigmoidOp>(wide * alpha)).cast(x.dtype());
}

Expr mish(Expr x) { return x * apply<TanhOp>(apply<SoftplusOp>(x)); }

Expr gelu(Expr x) { return apply<GeluOp>(x.widened()).cast(x.dtype()); }

Expr tanhGelu(Expr x) {
  // 1 + tanh(u) would cancel for a negative u, and it is twice the sigmoid of 2u.
  Expr wide = x.widened();
  Expr inner = (wide + wide * wide * wide * 0.044715) * (2 * std::sqrt(2 / std::numbers::pi));
  return (wide * apply<SigmoidOp>(inner)).cast(x.dtype());
}

} // namespace ingot
