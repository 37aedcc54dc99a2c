// A reshape of a transposed value, in the order in which its elements are stored.

#ifndef INGOT_PASSES_SIMPLIFY_REARRANGEMENT_H
#define INGOT_PASSES_SIMPLIFY_REARRANGEMENT_H

#include "ops/base/Expr.h"

namespace ingot {

/// The axes of `source` are cut into pieces, and each axis of the value is made of some of those.
struct Rearrangement {
  /// None unless `value` is such a reshape, and the transpose moved the innermost axis.
  static std::optional<Rearrangement> of(Value value);

  /// `source`, with an axis for each piece.
  Expr inPieces(ExprBuilder &b) const { return b(source).reshape(pieces); }
  /// The same for another `operand` of the value's shape. Null if it is stored in another order.
  Expr inPieces(ExprBuilder &b, Value operand) const;
  /// The inverse of `inPieces`. Whole axes may have been reduced.
  Expr restore(Expr x) const;
  /// Whether the last axis is the innermost piece by an outer one, as a group's channels by pixels.
  bool joinsChannelsAndPixels() const;
  /// The value as a transpose of one whose last axis is stored innermost. Null if none of its axes
  /// is.
  Expr asTranspose(ExprBuilder &b) const;

  Value source;
  Sizes pieces;
  /// The pieces of each axis, outermost first.
  SmallVector<Axes> axes;
};

} // namespace ingot

#endif
