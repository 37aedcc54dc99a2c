// Taking parts of a tensor, at positions that are checked.

#ifndef INGOT_COMPILER_FRONTEND_EAGER_PICKING_H
#define INGOT_COMPILER_FRONTEND_EAGER_PICKING_H

#include "compiler/frontend/eager/EagerNode.h"

namespace ingot {

/// The slices of `table` along `axis` at `indices`, which count from the end if negative.
Expr pickSlices(EagerNode &n, Expr table, Expr indices, int64_t axis);
/// The same along the first axis, where `at` is known to be in range.
Expr takeChecked(EagerNode &n, Expr table, Expr at);
/// `x` cut along `axis` into parts of `sizes`.
SmallVector<Value, 0> split(EagerNode &n, Expr x, int64_t axis, const Sizes &sizes);
/// The row-major positions in a tensor of `shape` of the elements that `indices` picks on `axis`.
Expr locateElements(EagerNode &n, const Sizes &shape, Expr indices, int64_t axis);
std::string describeMisfit(Expr indices, const Sizes &shape);

} // namespace ingot

#endif
