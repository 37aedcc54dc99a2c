// Reductions over sliding windows.

#ifndef INGOT_OPS_COMPOSE_POOLING_H
#define INGOT_OPS_COMPOSE_POOLING_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// Windows over a channels-last image. The lists have an entry for each spatial axis.
struct Pooling {
  /// Of single elements, with no padding.
  explicit Pooling(size_t spatialRank);

  /// Sets `overhang` for an image of `size`, so that a last window which only partly fits counts.
  void roundCountsUp(const Sizes &size);

  /// The view [batch, windows..., channels, 1, taps..., 1].
  Expr windows(Expr image, double paddingFill, double overhangFill) const;
  /// Reduces the taps of such a view, to [batch, windows..., channels]. The first extreme element
  /// of a window takes its gradient.
  Expr reduce(Expr windows, ReduceKind kind) const;

  /// For each window of `values`, the least of the `numbers` at which it has its `largest` or a
  /// NaN. Those have the shape of the image, and are below its number of elements.
  Expr findFirst(Expr values, Expr largest, Expr numbers) const;
  Expr sum(Expr image) const { return reduce(windows(image, 0, 0), ReduceKind::Sum); }
  /// The overhang never counts as elements.
  Expr average(Expr image, bool countsPadding) const;
  Expr norm(Expr image, double p) const;

  Shape taps;
  Integers strides, dilations;
  Sizes padBefore, padAfter;
  /// How far the last window reaches beyond the padding. If negative, the windows end that early.
  Sizes overhang;
};

/// What no element of `type` is below, and so what may pad a maximum.
double leastOf(DType type);

} // namespace ingot

#endif
