// Reading an image between its pixels.

#ifndef INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_SAMPLING_H
#define INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_SAMPLING_H

#include "ops/compose/Idioms.h"

namespace ingot::mxnet {

/// The two pixels around a position along one axis, and their shares of it.
struct Taps {
  /// Beyond the image are zeros.
  static Taps withZeros(Expr position, const Size &size);
  /// Beyond the image is its edge, where `isInside` holds, and otherwise zero.
  static Taps withEdges(Expr position, const Size &size, Expr isInside = {});

  std::array<Expr, 2> pixels, weights;
};

/// Interpolates in `images`, which is channels-last. The taps and `image`, which says which one to
/// read, broadcast to one shape. The result has that shape and the channels.
Expr interpolate(Expr images, Expr image, const Taps &rows, const Taps &columns);

} // namespace ingot::mxnet

#endif
