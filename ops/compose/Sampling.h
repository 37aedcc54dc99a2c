// Reading an image between its pixels.

#ifndef INGOT_OPS_COMPOSE_SAMPLING_H
#define INGOT_OPS_COMPOSE_SAMPLING_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// The two pixels around a position along one axis, and their shares of it.
struct Taps {
  /// Beyond the image are zeros.
  static Taps withZeros(Expr position, const Size &size);
  /// Beyond the image is its edge, where `isInside` holds, and otherwise zero.
  static Taps withEdges(Expr position, const Size &size, Expr isInside = {});

  std::array<Expr, 2> pixels, weights;
};

/// Interpolates in `images`, which is channels-last. The taps and `image`, which says which one to
/// read, broadcast to one shape. The result has that shape and the channels. `kind` combines the
/// four weighted pixels.
Expr interpolate(Expr images, Expr image, const Taps &rows, const Taps &columns,
                 ReduceKind kind = ReduceKind::Sum);

/// A convolution whose taps are each moved by an offset. `along` says what lies at a position on an
/// axis of some size. `offsets` is [batch, parts * taps * 2, y, x], and `mask`, which
/// may be null, has half its channels. `images` is channels-first, and the result channels-last.
Expr deformedConv(Expr images, Expr filter, Expr offsets, Expr mask, int64_t parts,
                  const ConvWindow &window, function_ref<Taps(Expr, const Size &)> along);

} // namespace ingot

#endif
