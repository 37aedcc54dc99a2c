#include "ops/compose/Trigonometry.h"

#include "ops/compose/Idioms.h"

#include <cmath>

namespace ingot {

Expr tangent(Expr x) {
  Expr sine = apply<SinOp>(x);
  return sine / apply<CosOp>(x);
}

Expr arcsine(Expr x) { return apply<AtanOp>(x / apply<SqrtOp>((1 - x) * (1 + x))); }
Expr arccosine(Expr x) { return 2 * apply<AtanOp>(apply<SqrtOp>((1 - x) / (1 + x))); }

Expr hyperbolicSine(Expr x) {
  Expr rising = apply<Expm1Op>(x);
  return (rising - apply<Expm1Op>(-x)) * 0.5;
}

Expr hyperbolicCosine(Expr x) {
  Expr rising = apply<ExpOp>(x);
  return (rising + apply<ExpOp>(-x)) * 0.5;
}

Expr inverseHyperbolicSine(Expr x) {
  Expr y = odd(x, [](Expr z) {
    Expr square = z * z;
    return apply<Log1pOp>(z + square / (apply<SqrtOp>(square + 1) + 1));
  });
  return select(apply<AbsOp>(x) < HUGE_VAL, y, x);
}

Expr inverseHyperbolicCosine(Expr x) { return apply<LogOp>(x + apply<SqrtOp>((x - 1) * (x + 1))); }
Expr inverseHyperbolicTangent(Expr x) { return apply<Log1pOp>(2 * x / (1 - x)) * 0.5; }

} // namespace ingot
