// Convolutions, and their kin.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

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
  Integers extra = n.sizes("output_padding", size.size(), 0), wanted = n.integers("output_shape");
  if (!n.require(wanted.empty() || wanted.size() >= size.size(),
                 "output_shape needs a size for each spatial axis") ||
      !n.require(isValidShape({n[1].shape()[1], window.groups}), "the result is too large"))
    return {};

  Expr features = toChannelsLast(n[0]);
  bool choosesPadding = !wanted.empty() || window.autoPad.starts_with("SAME");
  for (size_t axis = 0; choosesPadding && axis < size.size(); ++axis) {
    int64_t full = n.b.fixed(measureReach(features, window.taps, window, axis), "the image's size");
    if (!n.ok())
      return {};
    int64_t length = wanted.empty() ? size[axis] * window.strides[axis]
                                    : ArrayRef(wanted).take_back(size.size())[axis];
    int64_t total = full + extra[axis] - length;
    window.spread(axis, std::max<int64_t>(total, 0), window.autoPad == "SAME_UPPER");
    window.padAfter[axis] += std::min<int64_t>(total, 0);
  }
  return fromChannelsLast(addBias(n, transposedConv(features, toFilter(n[1]), window, extra)));
}

Results expandCol2Im(Node &n) {
  Shape size = n.constantIntegers(1);
  Window window(n, n.constantIntegers(2));
  if (!n.hasRank(0, 3) ||
      !n.require(!size.empty() && size.size() == window.taps.size() && isValidShape(window.taps),
                 "it needs an image and a block of one rank"))
    return {};
  if (n[0].size() == 0)
    return n.b.constant(n[0].dtype(),
                        join({n[0].shape()[0], n[0].shape()[1] / product(window.taps), size}), 0);
  return columnsToImage(n[0], size, window.taps, window);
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
