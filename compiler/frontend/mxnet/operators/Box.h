// Boxes in images, as tensors of their edges.

#ifndef INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_BOX_H
#define INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_BOX_H

#include "ops/compose/Idioms.h"

namespace ingot::mxnet {

/// Four entries of the last axis, from `first`, each without that axis.
std::array<Expr, 4> splitFour(Expr x, int64_t first = 0);

struct Box {
  static Box fromCorners(const std::array<Expr, 4> &corners);
  /// From x, y, width and height.
  static Box fromCentre(const std::array<Expr, 4> &centre);

  std::array<Expr, 4> corners() const { return {left, top, right, bottom}; }
  std::array<Expr, 4> centre() const;
  Box map(function_ref<Expr(Expr)> function) const;
  /// Intersection over union; 0 if they do not meet.
  Expr overlap(const Box &other) const;
  /// This anchor, moved by shares of its size and scaled by exponentials.
  Box moved(const std::array<Expr, 4> &offsets) const;
  /// The inverse of `moved`.
  std::array<Expr, 4> offsetsTo(const Box &target) const;

  Expr left, top, right, bottom;
};

/// Which of the boxes, [batch, count] and best first, survive. `classes` may be null.
Expr nms(const Box &boxes, Expr classes, Expr candidates, double threshold, bool inclusive);
/// The positions in each row that put the `chosen` first and in order, by `scores` if not null.
Expr chosenFirst(Expr chosen, Expr scores = {});

} // namespace ingot::mxnet

#endif
