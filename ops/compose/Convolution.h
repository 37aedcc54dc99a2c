// Convolutions as frameworks describe them. The dialect's have their channels last.

#ifndef INGOT_OPS_COMPOSE_CONVOLUTION_H
#define INGOT_OPS_COMPOSE_CONVOLUTION_H

#include "ops/compose/ConvViews.h"

namespace ingot {

inline Expr toChannelsLast(Expr x, int64_t channels = 1) {
  return x.moveAxis(channels, x.rank() - 1);
}
inline Expr fromChannelsLast(Expr x, int64_t channels = 1) {
  return x.moveAxis(x.rank() - 1, channels);
}
/// A weight is laid out as an image whose batch axis is the dialect's features.
inline Expr toFilter(Expr weight, int64_t channels = 1) {
  return toChannelsLast(weight, channels).moveAxis(0, weight.rank() - 1);
}

/// The size along `axis` of the image that a transposed convolution's windows cover, its padding
/// included. Fails if there are no features or too many.
Size measureReach(Expr features, ArrayRef<int64_t> taps, const ConvWindow &window, size_t axis);
/// `extra` takes back padding at the end of each axis, and beyond that appends zeros that no window
/// reaches. So does negative padding there.
Expr transposedConv(Expr features, Expr filter, ConvWindow window, ArrayRef<int64_t> extra);

/// `image` is [batch, channels, size...], and gives [batch, channels * taps, windows].
Expr imageToColumns(Expr image, ArrayRef<int64_t> taps, const ConvWindow &window);
/// The transpose of that, which adds each window back to an image of `size`.
Expr columnsToImage(Expr columns, const Sizes &size, ArrayRef<int64_t> taps,
                    const ConvWindow &window);

} // namespace ingot

#endif
