#ifndef INGOT_OPS_BASE_CONVGEOMETRY_H
#define INGOT_OPS_BASE_CONVGEOMETRY_H

#include "ops/base/WinogradAxis.h"

namespace ingot {

/// How a convolution's window moves over the image; one entry for each spatial axis.
struct ConvWindow {
  Integers strides, dilations, padBefore, padAfter;
  int64_t groups = 1;
  /// The element of an image of bytes that counts as zero, and so fills its padding.
  int64_t zeroPoint = 0;
};

/// A window with the shapes of the three tensors that it relates.
struct ConvGeometry : ConvWindow {
  Sizes image;
  Shape filter;
  Sizes features;

  size_t spatialRank() const { return strides.size(); }
  Sizes imageSize() const { return image.dropFront().dropBack(); }
  Sizes featureSize() const { return features.dropFront().dropBack(); }
  /// How many windows the whole batch has.
  Size windowCount() const { return features.dropBack().product(); }
  ArrayRef<int64_t> taps() const { return ArrayRef(filter).drop_back(2); }
  int64_t channelCount() const { return image.back().constant(); }
  int64_t featureCount() const { return features.back().constant(); }
  int64_t channelsPerGroup() const { return channelCount() / groups; }
  int64_t featuresPerGroup() const { return featureCount() / groups; }

  /// Then neighbouring features read neighbouring channels, and share no product.
  bool isDepthwise() const {
    return groups > 1 && channelsPerGroup() == 1 && featuresPerGroup() == 1;
  }

  /// Where along `axis` the window at `position` puts `tap`; may lie in the padding.
  template <typename Position>
  Position imagePosition(size_t axis, const Position &position, const Position &tap) const {
    return position * strides[axis] + tap * dilations[axis] - padBefore[axis];
  }
};

} // namespace ingot

#endif
