#ifndef INGOT_COMPILER_FRONTEND_EAGER_REGIONS_H
#define INGOT_COMPILER_FRONTEND_EAGER_REGIONS_H

#include "compiler/frontend/eager/EagerNode.h"

namespace ingot {

/// Pools regions of images into bins, from samples between their pixels.
struct RegionAlignment {
  /// `images` is channels-first, and so is the result. `regions` has the corners of each as x, y, x
  /// and y, and `numbers` the image that it lies in.
  Expr pool(EagerNode &n, Expr images, Expr regions, Expr numbers) const;

  std::array<int64_t, 2> bins;
  /// A sum is divided by the number of samples.
  ReduceKind kind;
  double scale;
  /// How many samples a bin has along each axis; if 0, as many as it has pixels.
  int64_t ratio;
  bool isCentred;
};

} // namespace ingot

#endif
