// Dense layers and convolutions.

#include "compiler/frontend/mxnet/operators/Convolution.h"

namespace ingot::mxnet {
namespace {

template <bool noBiasByDefault>
InputNames listWeightAndBias(Settings &s) {
  if (s.flag("no_bias", noBiasByDefault))
    return {"data", "weight"};
  return {"data", "weight", "bias"};
}

Expr addBias(Node &n, Expr channelsLast) {
  return n.inputCount() == 3 ? channelsLast + n[2] : channelsLast;
}

void constrainFullyConnected(PendingNode &n) {
  sameDType(n);
  int64_t hidden = n.positive("num_hidden");
  bool flatten = n.flag("flatten", true);
  // MXNet also takes the bias as a column.
  if (n.inputCount() == 3 && n.knownShape(n.input(2)) != Shape{hidden, 1})
    n.expectShape(n.input(2), hidden);

  std::optional<Shape> data = n.knownShape(n.input(0));
  if (!data || !n.require(!data->empty(), "the data needs an axis"))
    return;
  size_t rowAxes = flatten ? 1 : data->size() - 1;
  ArrayRef<int64_t> features = ArrayRef(*data).drop_front(rowAxes);
  n.expectShape(n.input(1), {hidden, isValidShape(features) ? product(features) : unknown});

  Shape output(ArrayRef(*data).take_front(rowAxes));
  output.push_back(hidden);
  n.expectShape(n.output(), output);
  if (!n.ok())
    return;
  llvm::copy(shapeOf(n.output()).drop_back(), data->begin());
  if (features.size() == 1)
    data->back() = shapeOf(n.input(1))[1];
  n.expectShape(n.input(0), *data);
}

Results expandFullyConnected(Node &n) {
  Shape shape(n[0].shape().take_front(n.flag("flatten", true) ? 1 : n[0].rank() - 1));
  Expr y = matmul(n[0].reshape({product(shape), n[1].shape()[1]}), n[1], false, true);
  if (n.inputCount() == 3)
    y = y + n[2].reshape(n[2].size());
  shape.push_back(n[1].shape()[0]);
  return y.reshape(shape);
}

Results expandConvolution(Node &n) {
  Convolution c(n);
  Expr image = toChannelsLast(n[0], c.channels);
  return fromChannelsLast(addBias(n, conv(image, toFilter(n[1], c.channels), c)), c.channels);
}

Results expandDeconvolution(Node &n) {
  Convolution c(n);
  Integers extra = n.sizes("adj", c.taps.size(), 0), target = n.integers("target_shape");
  bool hasTarget = llvm::any_of(target, [](int64_t size) { return size != 0; });
  if (hasTarget)
    target = n.sizes("target_shape", c.taps.size(), 1);
  Expr features = toChannelsLast(n[0], c.channels);

  for (size_t axis = 0; hasTarget && axis < c.taps.size(); ++axis) {
    int64_t full = n.b.fixed(measureReach(features, c.taps, c, axis), "the image's size");
    n.require(target[axis] <= full, "target_shape is larger than the windows reach");
    c.padBefore[axis] = c.padAfter[axis] = (full - target[axis] + 1) / 2;
    extra[axis] = (full - target[axis]) % 2;
  }
  if (!n.ok())
    return {};
  Expr y = transposedConv(features, toFilter(n[1], c.channels), c, extra);
  return fromChannelsLast(addBias(n, y), c.channels);
}

} // namespace

void constrainConvolution(PendingNode &n, size_t weight, bool isTransposed) {
  sameDType(n);
  Convolution c(n);
  if (n.inputCount() == weight + 2)
    n.expectShape(n.input(weight + 1), c.features);
  n.expectShape(n.input(0), Shape(c.rank(), unknown));
  if (!n.ok())
    return;
  int64_t channels = shapeOf(n.input(0))[c.channels];
  n.require(channels == unknown || channels % c.groups == 0,
            "num_group must divide the data's " + Twine(channels) + " channels");
  if (isTransposed)
    n.expectShape(n.input(weight), c.weightShape(channels, c.features / c.groups));
  else
    n.expectShape(n.input(weight),
                  c.weightShape(c.features, channels == unknown ? unknown : channels / c.groups));
}

void addLinearOperators(OperatorTable &table) {
  table.add({"FullyConnected"}, {.expand = expandFullyConnected,
                                 .constrain = constrainFullyConnected,
                                 .listInputs = listWeightAndBias<false>});
  table.add({"Convolution", "Convolution_v1"},
            {.expand = expandConvolution,
             .constrain = [](PendingNode &n) { constrainConvolution(n, 1, false); },
             .listInputs = listWeightAndBias<false>});
  table.add({"Deconvolution"},
            {.expand = expandDeconvolution,
             .constrain = [](PendingNode &n) { constrainConvolution(n, 1, true); },
             .listInputs = listWeightAndBias<true>});
}

} // namespace ingot::mxnet
