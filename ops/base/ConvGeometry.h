#ifndef INGOT_OPS_BASE_CONVGEOMETRY_H
#define INGOT_OPS_BASE_CONVGEOMETRY_H

#include "ops/base/Support.h"

namespace ingot {

/// How a convolution's window moves over the image; one entry for each spatial axis.
struct ConvWindow {
  Integers strides, dilations, padBefore, padAfter;
  int64_t groups = 1;
};

/// A window with the shapes of the three tensors that it relates.
struct ConvGeometry : ConvWindow {
  Shape image, filter, features;

  size_t spatialRank() const { return strides.size(); }
  ArrayRef<int64_t> imageSize() const { return ArrayRef(image).drop_front().drop_back(); }
  ArrayRef<int64_t> featureSize() const { return ArrayRef(features).drop_front().drop_back(); }
  ArrayRef<int64_t> taps() const { return ArrayRef(filter).drop_back(2); }
  int64_t channelsPerGroup() const { return image.back() / groups; }
  int64_t featuresPerGroup() const { return features.back() / groups; }

  /// Where along `axis` the window at `position` puts `tap`; may lie in the padding.
  template <typename Position>
  Position imagePosition(size_t axis, const Position &position, const Position &tap) const {
    return position * strides[axis] + tap * dilations[axis] - padBefore[axis];
  }
};

} // namespace ingot

#endif
