#ifndef INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_CONVOLUTION_H
#define INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_CONVOLUTION_H

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Convolution.h"

namespace ingot::mxnet {

/// The attributes that all convolutions share.
struct Convolution : ConvWindow {
  explicit Convolution(Settings &s)
      : taps(s.integers("kernel")), features(s.positive("num_filter")) {
    s.require(!taps.empty() && taps.size() <= 3, "kernel must have 1 to 3 sizes");
    taps = s.sizes("kernel", taps.size(), 1);
    strides = s.sizes("stride", taps.size(), 1);
    dilations = s.sizes("dilate", taps.size(), 1);
    padBefore = padAfter = s.sizes("pad", taps.size(), 0);
    groups = s.positive("num_group", 1);
    s.require(features % groups == 0, "num_group must divide num_filter");
    channels = channelAxis(s, taps.size());
  }

  int64_t rank() const { return std::ssize(taps) + 2; }

  /// MXNet lays a weight out as an image whose batch axis is `outer`.
  Sizes weightShape(const Size &outer, const Size &inner) const {
    Sizes shape = taps;
    shape.insert(shape.begin(), outer);
    shape.insert(shape.begin() + channels, inner);
    return shape;
  }

  Shape taps;
  int64_t features, channels = 1;
};

/// `weight` is the number of that input; a bias may follow it.
void constrainConvolution(PendingNode &n, size_t weight, bool isTransposed);

} // namespace ingot::mxnet

#endif
