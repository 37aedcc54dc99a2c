// Resizing and warping images.

#ifndef INGOT_OPS_COMPOSE_RESAMPLING_H
#define INGOT_OPS_COMPOSE_RESAMPLING_H

#include "ops/compose/Idioms.h"
#include "ops/compose/Quantity.h"

namespace ingot {

/// Linear or cubic interpolation.
struct Resampling {
  /// What lies on axis `place` of `x` at the positions `at`, a vector of f64.
  Expr along(Expr x, int64_t place, Expr at) const;

  bool isCubic = false;
  double coefficient = -0.75;
  /// Distances count by this factor. Below 1 the filter is wider, which prevents aliasing.
  Quantity narrowing = 1;
  /// Whether pixels beyond the axis are left out, and do not repeat its edge.
  bool excludesOutside = false;
};

struct GridSampling {
  enum class Mode : uint8_t { Linear, Nearest, Cubic };
  enum class Outside : uint8_t { Zeros, Edge, Mirror };

  /// `image` is channels-first. `places` is [batch, size..., axes], and spans it from -1 to 1.
  Expr read(Expr image, Expr places) const;

  Mode mode;
  Outside outside;
  bool alignsCorners;
};

/// The places of the pixels of images of `size`, moved by a matrix for each sample.
Expr affineGrid(Expr matrices, const Sizes &size, bool alignsCorners);

} // namespace ingot

#endif
