// What frontends build often, and the dialect has no op for.
//
// After a failure these give stand-ins, as `Expr` does, so callers take sizes from checked inputs.

#ifndef INGOT_OPS_COMPOSE_IDIOMS_H
#define INGOT_OPS_COMPOSE_IDIOMS_H

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"

namespace ingot {

Expr operator<(Operand lhs, Operand rhs);
Expr operator<=(Operand lhs, Operand rhs);
Expr operator>(Operand lhs, Operand rhs);
Expr operator>=(Operand lhs, Operand rhs);
Expr equal(Operand lhs, Operand rhs);
/// On booleans.
Expr operator&(Expr lhs, Expr rhs);
Expr operator|(Expr lhs, Expr rhs);
Expr operator~(Expr x);
Expr isNan(Expr x);

/// The bounds pass the gradient.
Expr clamp(Expr x, Operand least, Operand most);
/// Of integers too, where it is exact whenever the result fits, and a negative exponent truncates.
Expr power(Operand lhs, Operand rhs);
/// Of integers too, where it is exact but for the truncation at the end.
Expr meanOf(Expr x, ArrayRef<int64_t> axes);
/// `function` of the magnitude, with the sign of `x`. Unlike `abs` it has a gradient at 0.
Expr odd(Expr x, function_ref<Expr(Expr)> function);
/// Zeros and NaN are their own signs.
Expr signOf(Expr x);
Expr bitwiseOr(Expr lhs, Expr rhs);
Expr bitwiseXor(Expr lhs, Expr rhs);
/// `log(exp(lhs) + exp(rhs))`
Expr logAddExp(Expr lhs, Expr rhs);
/// Normally distributed numbers, from two tensors of uniform ones in [0, 1).
Expr toNormal(Expr first, Expr second);
Expr ceiling(Expr x);
Expr truncated(Expr x);
/// Halves go away from zero.
Expr rounded(Expr x);
/// Halves go to the even neighbour.
Expr roundToEven(Expr x);

/// 0, 1, ... along `axis` of a tensor of `rank` axes.
Expr positions(ExprBuilder &b, const Size &count, int64_t axis, int64_t rank,
               DType dtype = DType::I64);
/// A short vector of numbers.
Expr literal(ExprBuilder &b, DType dtype, ArrayRef<double> values);

/// The coordinates in `shape` of row-major positions, each as a vector.
SmallVector<Expr> unravel(Expr at, const Sizes &shape);
/// How far each position of the last two axes of `x` lies above their diagonal.
Expr heightAboveDiagonal(Expr x);

Expr insertAxis(Expr x, int64_t axis);
/// Slice `position` of `axis`, without that axis.
Expr unstack(Expr x, int64_t axis, const Size &position);
/// Joins `parts`, broadcast to one shape, along a new axis.
Expr stack(ArrayRef<Expr> parts, int64_t axis);
Expr reverse(Expr x, int64_t axis);
/// `x` as [product of the axes before `first`, of those up to `last`, of the rest].
Expr groupAxes(Expr x, int64_t first, int64_t last);

/// The slices of `table` along `axis` at `indices`, which are truncated and then clamped.
Expr take(Expr table, Expr indices, int64_t axis);
/// For each matrix of `table`, [batch, rows, columns], its rows at `indices`, [batch, count].
Expr takeRows(Expr table, Expr indices);
/// Element by element: `indices` has the shape of `x`, but for its size along `axis`.
Expr takeAlong(Expr x, Expr indices, int64_t axis);

/// `table` with row `j` of `updates` combined into row `at[j]`; without `kind`, the last one
/// stands. Rows are all that follows the first axis.
Expr scatterRows(Expr table, Expr at, Expr updates, std::optional<ReduceKind> kind);

/// These keep `axis`. Of equal elements, the first comes first. `count` keeps only the first few.
Expr argsort(Expr x, int64_t axis, bool descending,
             const std::optional<Size> &count = std::nullopt);
/// NaN wins.
Expr argExtreme(Expr x, int64_t axis, ReduceKind kind);
/// `lhs` and `rhs` as a reduction of `kind` combines them.
Expr combine(ReduceKind kind, Expr lhs, Expr rhs);
/// Running sums or products.
Expr cumulative(Expr x, int64_t axis, ReduceKind kind = ReduceKind::Sum);

} // namespace ingot

#endif
