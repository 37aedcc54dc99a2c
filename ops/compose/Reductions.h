// Reductions that take more than one op.

#ifndef INGOT_OPS_COMPOSE_REDUCTIONS_H
#define INGOT_OPS_COMPOSE_REDUCTIONS_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// The least and the greatest number of a type; infinities for floats.
Expr extreme(ExprBuilder &b, DType dtype, const Sizes &shape, bool greatest);
/// Of no elements, the extreme that any other would beat.
Expr findExtreme(Expr x, ArrayRef<int64_t> axes, ReduceKind kind);
/// The running results of an associative `function` that `neutral` leaves unchanged.
Expr accumulate(Expr x, int64_t axis, double neutral, function_ref<Expr(Expr, Expr)> function);
Expr logSumExp(Expr x, ArrayRef<int64_t> axes);

} // namespace ingot

#endif
