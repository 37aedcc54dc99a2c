// Convolutions, and their kin.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"

#include "llvm/ADT/StringSwitch.h"

namespace ingot::onnx {
namespace {

bool haveEqualRanks(Node &n, Expr x, Expr weight) {
  for (const Size &size : weight.sizes())
    n.fixed(size, "a size of its weight");
  return n.require(x.rank() >= 3 && weight.rank() == x.rank() &&
                       (n.integers("kernel_shape").empty() ||
                        ArrayRef(n.integers("kernel_shape")) == weight.shape().drop_front(2)),
                   "a weight of shape " + weight.sizes().str() +
                       " does not suit kernel_shape and data of shape " + x.sizes().str());
}

/// The weight decides them, so a run must have just these.
Expr withChannels(Expr x, const Size &channels) {
  Sizes shape = x.sizes();
  shape[1] = channels;
  return x.conform(shape);
}

Expr addBias(Node &n, Expr channelsLast) {
  return n[2] && n.hasShape(2, channelsLast.sizes().back()) ? channelsLast + n[2] : channelsLast;
}

Results expandConv(Node &n) {
  auto [image, window] = readConvolution(n, n[1]);
  if (!n.ok())
    return {};
  Expr y = conv(image, toFilter(n[1]), window);
  return n.ok() ? fromChannelsLast(addBias(n, y)) : Results();
}

Results expandFusedConv(Node &n) {
  Results plain = expandConv(n);
  if (!n.ok() || !n.hasShape(3, sizesOf(plain[0].tensor)))
    return {};
  Expr y = n[3] ? n.b(plain[0].tensor) + n[3] : n.b(plain[0].tensor);
  if (!n.has("activation"))
    return y;
  StringRef name =
      n.choice("activation", {"Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "Clip"});
  SmallVector<double> parameters = n.reals("activation_params");
  size_t needed = llvm::StringSwitch<size_t>(name)
                      .Case("LeakyRelu", 1)
                      .Cases("HardSigmoid", "Clip", 2)
                      .Default(parameters.size());
  if (!n.require(parameters.size() == needed,
                 name + " needs " + Twine(needed) + " activation_params"))
    return {};
  parameters.resize(2);
  return name == "Clip" ? clamp(y, parameters[0], parameters[1])
                        : activate(name, y, parameters[0], parameters[1]);
}

Results expandConvTranspose(Node &n) {
  if (!haveEqualRanks(n, n[0], n[1]))
    return {};
  Window window(n, n[1].shape().drop_front(2));
  Sizes size = n[0].sizes().dropFront(2);
  Integers extra = n.sizes("output_padding", size.size(), 0), wanted = n.integers("output_shape");
  if (!n.require(wanted.empty() || wanted.size() >= size.size(),
                 "output_shape needs a size for each spatial axis") ||
      !n.require(isValidShape(Shape{n[1].shape()[1], window.groups}), "the result is too large"))
    return {};

  Expr features = toChannelsLast(withChannels(n[0], n[1].shape()[0]));
  bool choosesPadding = !wanted.empty() || window.autoPad.starts_with("SAME");
  for (size_t axis = 0; choosesPadding && axis < size.size(); ++axis) {
    Size full = measureReach(features, window.taps, window, axis);
    if (!n.ok())
      return {};
    Size length = wanted.empty() ? size[axis] * window.strides[axis]
                                 : ArrayRef(wanted).take_back(size.size())[axis];
    int64_t total = n.fixed(full + extra[axis] - length, "the padding that gives output_shape");
    auto [before, after] = window.spread(std::max<int64_t>(total, 0));
    window.padBefore[axis] = before.constant();
    window.padAfter[axis] = after.constant() + std::min<int64_t>(total, 0);
  }
  return fromChannelsLast(addBias(n, transposedConv(features, toFilter(n[1]), window, extra)));
}

Results expandCol2Im(Node &n) {
  Sizes size = n.inputShape(1);
  Window window(n, n.constantIntegers(2));
  if (!n.hasRank(0, 3) ||
      !n.require(!size.empty() && size.size() == window.taps.size() && isValidShape(window.taps),
                 "it needs an image and a block of one rank"))
    return {};
  if (n[0].count() == 0)
    return n.b.constant(
        n[0].dtype(), Sizes::join({n[0].sizes()[0], n[0].sizes()[1] / product(window.taps), size}),
        0);
  return columnsToImage(n[0], size, window.taps, window);
}

} // namespace

std::pair<Expr, ConvWindow> readConvolution(Node &n, Expr weight, Expr fill) {
  Expr x = n[0];
  if (!haveEqualRanks(n, x, weight))
    return {x, {}};
  Window window(n, weight.shape().drop_front(2));
  auto [before, after] = window.findPadding(x.sizes().dropFront(2));
  Expr image = toChannelsLast(withChannels(x, weight.sizes()[1] * window.groups));
  // The op's own padding is the same in every run.
  if (before.isFixed() && after.isFixed())
    std::tie(window.padBefore, window.padAfter) = std::pair(before.shape(), after.shape());
  else
    image = padCodes({image, fill}, Sizes::join({0, before, 0}), Sizes::join({0, after, 0}));
  return {image, window};
}

void addConvolutionOperators(OperatorTable &table) {
  table.add("Conv", expandConv);
  table.add("com.microsoft.FusedConv", expandFusedConv);
  table.add("ConvTranspose", expandConvTranspose);
  table.add("Col2Im", expandCol2Im);
}

} // namespace ingot::onnx
