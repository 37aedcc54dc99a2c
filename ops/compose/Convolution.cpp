#include "ops/compose/Convolution.h"

namespace ingot {

Size measureReach(Expr features, ArrayRef<int64_t> taps, const ConvWindow &window, size_t axis) {
  if (features.builder().failed())
    return 1;
  Size steps = features.sizes()[axis + 1] - 1;
  if (!isValidShape({window.strides[axis], steps.max()}) ||
      !isValidShape({window.dilations[axis], taps[axis]})) {
    features.builder().fail("the data is empty or the result too large");
    return 1;
  }
  return window.strides[axis] * steps + window.dilations[axis] * (taps[axis] - 1) + 1;
}

Expr transposedConv(Expr features, Expr filter, ConvWindow window, ArrayRef<int64_t> extra) {
  if (features.builder().failed())
    return features;
  ArrayRef<int64_t> taps = filter.shape().drop_back(2);
  Sizes image{features.sizes()[0]};
  Integers none(features.rank(), 0), appended = none;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    appended[axis + 1] = std::max<int64_t>(extra[axis] - window.padAfter[axis], 0);
    window.padAfter[axis] += appended[axis + 1] - extra[axis];
    image.push_back(measureReach(features, taps, window, axis) - window.padBefore[axis] -
                    window.padAfter[axis]);
  }
  image.push_back(filter.shape()[taps.size()] * window.groups);
  return convTranspose(features, filter, window, image).pad(none, appended);
}

/// Lets the type rule of a convolution check and count the windows. `image` is channels-last.
static ConvGeometry describeWindows(ExprBuilder &b, const Sizes &image, ArrayRef<int64_t> taps,
                                    const ConvWindow &window) {
  Expr filter = b.constant(DType::F32, Sizes::join({taps, image.back(), 1}), 0);
  Expr features = conv(b.constant(DType::F32, image, 0), filter, window);
  return {window, image, filter.sizes().max(), features.sizes()};
}

Expr imageToColumns(Expr image, ArrayRef<int64_t> taps, const ConvWindow &window) {
  Expr x = toChannelsLast(image);
  ConvGeometry g = describeWindows(x.builder(), x.sizes(), taps, window);
  if (x.builder().failed())
    return x;
  Size batch = g.image[0], channels = g.image.back(), windows = g.featureSize().product();
  return unfold(padImage(x, g), g)
      .reshape({batch, windows, product(taps), channels})
      .transpose({0, 3, 2, 1})
      .reshape({batch, channels * product(taps), windows});
}

Expr columnsToImage(Expr columns, const Sizes &size, ArrayRef<int64_t> taps,
                    const ConvWindow &window) {
  // Each channel is an image of its own, so that none has to move.
  Size batch = columns.sizes()[0], channels = columns.sizes()[1] / product(taps);
  ConvGeometry g =
      describeWindows(columns.builder(), Sizes::join({batch * channels, size, 1}), taps, window);
  if (columns.builder().failed())
    return columns;
  Expr unfolded = columns.reshape({batch * channels, product(taps), g.featureSize().product()});
  return fold(unfolded.transpose({0, 2, 1}), g).reshape(Sizes::join({batch, channels, size}));
}

} // namespace ingot
