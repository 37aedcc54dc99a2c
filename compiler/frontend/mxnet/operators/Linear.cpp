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
  if (n.inputCount() == 3 && n.knownShape(n.input(2)) != Sizes{hidden, 1})
    n.expectShape(n.input(2), hidden);

  std::optional<Sizes> data = n.knownShape(n.input(0));
  if (!data || !n.require(!data->empty(), "the data needs an axis"))
    return;
  size_t rowAxes = flatten ? 1 : data->size() - 1;
  Sizes features = data->dropFront(rowAxes);
  n.expectShape(n.input(1), {hidden, isValidShape(features) ? features.product() : unknown});
  n.expectShape(n.output(), Sizes::join({data->takeFront(rowAxes), hidden}));
  if (!n.ok())
    return;
  llvm::copy(sizesOf(n.output()).dropBack(), data->begin());
  if (features.size() == 1)
    data->back() = sizesOf(n.input(1))[1];
  n.expectShape(n.input(0), *data);
}

Results expandFullyConnected(Node &n) {
  Sizes shape = n[0].sizes().takeFront(n.flag("flatten", true) ? 1 : n[0].rank() - 1);
  Expr y = matmul(n[0].reshape({shape.product(), n[1].sizes()[1]}), n[1], false, true);
  if (n.inputCount() == 3)
    y = y + n[2].reshape(n[2].count());
  shape.push_back(n[1].sizes()[0]);
  return y.reshape(shape);
}

/// The data, channels-last. Its channels cannot vary, since the weight is for `channels` of them.
Expr readImage(Node &n, const Convolution &c, const Size &channels) {
  Sizes shape = n[0].sizes();
  shape[c.channels] = channels;
  return toChannelsLast(n[0].conform(shape), c.channels);
}

Results expandConvolution(Node &n) {
  Convolution c(n);
  Expr image = readImage(n, c, n[1].sizes()[c.channels] * c.groups);
  return fromChannelsLast(addBias(n, conv(image, toFilter(n[1], c.channels), c)), c.channels);
}

Results expandDeconvolution(Node &n) {
  Convolution c(n);
  Integers extra = n.sizes("adj", c.taps.size(), 0), target = n.integers("target_shape");
  bool hasTarget = llvm::any_of(target, [](int64_t size) { return size != 0; });
  if (hasTarget)
    target = n.sizes("target_shape", c.taps.size(), 1);
  Expr features = readImage(n, c, n[1].sizes()[0]);

  // Padding that varies is cut off afterwards.
  Sizes cuts(c.rank(), 0);
  for (size_t axis = 0; hasTarget && axis < c.taps.size(); ++axis) {
    Size excess = measureReach(features, c.taps, c, axis) - target[axis];
    n.require(n.needAtMost(target[axis], excess + target[axis]),
              "target_shape is larger than the windows reach");
    int64_t padding = excess.fixed().value_or(0);
    c.padBefore[axis] = c.padAfter[axis] = (padding + 1) / 2;
    extra[axis] = padding % 2;
    cuts[axis + 1] = (excess - padding + 1) / 2;
  }
  if (!n.ok())
    return {};
  Expr y = transposedConv(features, toFilter(n[1], c.channels), c, extra);
  for (size_t axis = 0; hasTarget && axis < c.taps.size(); ++axis)
    y = y.sliceAxis(static_cast<int64_t>(axis) + 1, cuts[axis + 1], target[axis]);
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
  Size channels = sizesOf(n.input(0))[c.channels];
  n.require(channels == unknown || mayEqual(channels % c.groups, 0),
            "num_group must divide the data's " + channels.str() + " channels");
  if (isTransposed)
    n.expectShape(n.input(weight), c.weightShape(channels, c.features / c.groups));
  else
    n.expectShape(n.input(weight),
                  c.weightShape(c.features, channels == unknown ? channels : channels / c.groups));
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
