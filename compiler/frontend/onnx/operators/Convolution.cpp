// Convolutions, and their kin.

#include "compiler/frontend/onnx/Operators.h"
#include "compiler/frontend/onnx/operators/Windows.h"
#include "ops/ConvViews.h"

namespace ingot::onnx {
namespace {

/// A weight is laid out as an image whose batch axis is the dialect's features.
Expr toFilter(Expr weight) { return toChannelsLast(weight).moveAxis(0, weight.rank() - 1); }

bool haveEqualRanks(Node &n, Expr x, Expr weight) {
  return n.require(x.rank() >= 3 && weight.rank() == x.rank() &&
                       (n.integers("kernel_shape").empty() ||
                        ArrayRef(n.integers("kernel_shape")) == weight.shape().drop_front(2)),
                   "a weight of shape " + formatShape(weight.shape()) +
                       " does not suit kernel_shape and data of shape " + formatShape(x.shape()));
}

Expr addBias(Node &n, Expr channelsLast) {
  return n[2] && n.hasShape(2, channelsLast.shape().back()) ? channelsLast + n[2] : channelsLast;
}

Results expandConvTranspose(Node &n) {
  if (!haveEqualRanks(n, n[0], n[1]))
    return {};
  Window window(n, n[1].shape().drop_front(2));
  ArrayRef<int64_t> size = n[0].shape().drop_front(2);
  Shape extra = n.sizes("output_padding", size.size(), 0), wanted = n.integers("output_shape");
  if (!n.require(wanted.empty() || wanted.size() >= size.size(),
                 "output_shape needs a size for each spatial axis") ||
      !n.require(isValidShape({n[1].shape()[1], window.groups}), "the result is too large"))
    return {};

  // Negative padding is zeros that no window reaches.
  Shape image{n[0].shape()[0]}, before(n[0].rank(), 0), after = before;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (!n.require(size[axis] > 0 && isValidShape({size[axis], window.strides[axis]}),
                   "the data is empty or the result too large"))
      return {};
    int64_t full = window.strides[axis] * (size[axis] - 1) + window.span(axis);
    if (!wanted.empty() || window.autoPad.starts_with("SAME")) {
      int64_t length = wanted.empty() ? size[axis] * window.strides[axis]
                                      : ArrayRef(wanted).take_back(size.size())[axis];
      int64_t total = full + extra[axis] - length;
      window.spread(axis, std::max<int64_t>(total, 0), window.autoPad == "SAME_UPPER");
      window.padAfter[axis] += std::min<int64_t>(total, 0);
    }
    after[axis + 1] = std::max<int64_t>(extra[axis] - window.padAfter[axis], 0);
    window.padAfter[axis] += after[axis + 1] - extra[axis];
    image.push_back(full - window.padBefore[axis] - window.padAfter[axis]);
  }
  image.push_back(n[1].shape()[1] * window.groups);
  Expr features = toChannelsLast(n[0]);
  return fromChannelsLast(
      addBias(n, convTranspose(features, toFilter(n[1]), window, image).pad(before, after)));
}

Results expandCol2Im(Node &n) {
  Shape size = n.constantIntegers(1);
  Window window(n, n.constantIntegers(2));
  if (!n.hasRank(0, 3) ||
      !n.require(!size.empty() && size.size() == window.taps.size() && isValidShape(window.taps),
                 "it needs an image and a block of one rank"))
    return {};
  int64_t batch = n[0].shape()[0], taps = product(window.taps), channels = n[0].shape()[1] / taps;
  Expr image = n.b.constant(DType::F32, join({batch, size, channels}), 0);
  Expr filter = n.b.constant(DType::F32, join({window.taps, channels, 1}), 0),
       features = conv(image, filter, window);
  if (!n.require(n[0].size() > 0, "the data is empty"))
    return {};
  ConvGeometry g{window, Shape(image.shape()), Shape(filter.shape()), Shape(features.shape())};
  return fromChannelsLast(fold(
      n[0].reshape({batch, channels, taps, product(g.featureSize())}).transpose({0, 3, 2, 1}), g));
}

} // namespace

Expr convolve(Node &n, Expr x, Expr weight) {
  if (!haveEqualRanks(n, x, weight))
    return x;
  Window window(n, weight.shape().drop_front(2));
  window.fit(x.shape().drop_front(2));
  Expr image = toChannelsLast(x);
  return conv(image, toFilter(weight), window);
}

void addConvolutionOperators(OperatorTable &table) {
  table.add("Conv", [](Node &n) -> Results {
    Expr y = convolve(n, n[0], n[1]);
    return n.ok() ? fromChannelsLast(addBias(n, y)) : Results();
  });
  table.add("ConvTranspose", expandConvTranspose);
  table.add("Col2Im", expandCol2Im);
}

} // namespace ingot::onnx
