#ifndef INGOT_COMPILER_FRONTEND_TORCH_OPERATORS_SUBSCRIPTS_H
#define INGOT_COMPILER_FRONTEND_TORCH_OPERATORS_SUBSCRIPTS_H

#include "compiler/frontend/torch/reader/Operators.h"

namespace ingot::torch {

/// What `x[i, :, j]` picks, where `i` and `j` are tensors of positions or masks.
struct Subscripts {
  /// A null in `indices` takes a whole axis.
  Subscripts(Node &n, Expr x, ArrayRef<Expr> indices);

  /// `x`, from a tensor like `table`.
  Expr restore(Expr changed) const { return changed.reshape(arranged).transpose(invert(order)); }

  /// `x` as [axes before those that are indexed, those, the others].
  Expr table;
  /// The rows of the table, which have been checked.
  Expr at;
  /// That of what they pick.
  Sizes shape;

private:
  Axes order;
  Sizes arranged;
};

} // namespace ingot::torch

#endif
