// Sums of products over labelled axes, as matrix products.
#ifndef INGOT_OPS_COMPOSE_EINSUM_H
#define INGOT_OPS_COMPOSE_EINSUM_H

#include "ops/base/Expr.h"

namespace ingot {

/// Multiplies `tensors` from left to right. `inputs` has a label for each axis of each.
Expr einsum(ArrayRef<Expr> tensors, ArrayRef<std::string> inputs, const std::string &output);
/// `equation` is as NumPy has it.
Expr einsum(ArrayRef<Expr> tensors, StringRef equation);
/// `count` labels that no equation uses, the same ones when aligned at the end.
std::string spareLabels(int64_t count, int64_t block = 0);

/// NumPy's `matmul`.
Expr broadcastMatmul(Expr lhs, Expr rhs);

} // namespace ingot

#endif
