#include "ops/compose/Trigonometry.h"

#include "ops/compose/Idioms.h"

#include <numbers>

namespace ingot {

Expr tangent(Expr x) {
  Expr sine = apply<SinOp>(x);
  return sine / apply<CosOp>(x);
}

Expr arcsine(Expr x) { return apply<AtanOp>(x / apply<SqrtOp>((1 - x) * (1 + x))); }
Expr arccosine(Expr x) { return 2 * apply<AtanOp>(apply<SqrtOp>((1 - x) / (1 + x))); }

/// exp(x / 2) - 1 and exp(-x / 2) - 1. They are accurate near 0, and do not overflow before the
/// hyperbolic functions do.
static std::pair<Expr, Expr> growByHalves(Expr x) {
  Expr half = x * 0.5;
  return {apply<Expm1Op>(half), apply<Expm1Op>(-half)};
}

Expr hyperbolicSine(Expr x) {
  auto [rising, falling] = growByHalves(x);
  Expr difference = rising - falling;
  return difference * ((rising + falling) * 0.5 + 1);
}

Expr hyperbolicCosine(Expr x) {
  auto [rising, falling] = growByHalves(x);
  Expr difference = rising - falling;
  return difference * 0.5 * difference + 1;
}

/// `function` of `x`, or log(2x) where the two are equal and `function` might overflow.
static Expr orLogarithm(Expr x, Expr (*function)(Expr)) {
  // The unused side must stay finite, or its zero gradient would become NaN.
  Expr isHuge = x > 0x1p28, modest = function(select(isHuge, 2, x));
  return select(isHuge, apply<LogOp>(select(isHuge, x, 2)) + std::numbers::ln2, modest);
}

Expr inverseHyperbolicSine(Expr x) {
  return odd(x, [](Expr magnitude) {
    return orLogarithm(magnitude, [](Expr z) {
      Expr square = z * z;
      return apply<Log1pOp>(z + square / (apply<SqrtOp>(square + 1) + 1));
    });
  });
}

Expr inverseHyperbolicCosine(Expr x) {
  return orLogarithm(x, [](Expr z) {
    Expr excess = z - 1, root = apply<SqrtOp>(excess);
    return apply<Log1pOp>(excess + root * apply<SqrtOp>(z + 1));
  });
}

Expr inverseHyperbolicTangent(Expr x) {
  return odd(x, [](Expr z) {
    Expr twice = 2 * z;
    return apply<Log1pOp>(twice / (1 - z)) * 0.5;
  });
}

} // namespace ingot
