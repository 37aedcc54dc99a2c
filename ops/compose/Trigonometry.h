// Circular and hyperbolic functions, built from the few that the dialect has. In float64 these
// formulas lose nothing that float32 would see.
#ifndef INGOT_OPS_COMPOSE_TRIGONOMETRY_H
#define INGOT_OPS_COMPOSE_TRIGONOMETRY_H

#include "ops/base/Expr.h"

namespace ingot {

Expr tangent(Expr x);
Expr arcsine(Expr x);
Expr arccosine(Expr x);
Expr hyperbolicSine(Expr x);
Expr hyperbolicCosine(Expr x);
Expr inverseHyperbolicSine(Expr x);
Expr inverseHyperbolicCosine(Expr x);
Expr inverseHyperbolicTangent(Expr x);

} // namespace ingot

#endif
