// Matrix products and convolutions.

#include "compiler/frontend/mxnet/Operator.h"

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

Results expandDot(Node &n) {
  Expr lhs = n[0], rhs = n[1];
  if (!n.require(lhs.rank() > 0 && rhs.rank() > 0, "both inputs need an axis"))
    return {};
  // Transposing moves the contracted axis to the other end, and keeps the others' order.
  bool lhsT = n.flag("transpose_a", false), rhsT = n.flag("transpose_b", false);
  auto asMatrix = [](Expr x, bool contractsFirst, Shape &kept) {
    ArrayRef<int64_t> others = contractsFirst ? x.shape().drop_front() : x.shape().drop_back();
    llvm::append_range(kept, others);
    return contractsFirst ? x.reshape({x.shape().front(), product(others)})
                          : x.reshape({product(others), x.shape().back()});
  };
  Shape shape;
  lhs = asMatrix(lhs, lhsT, shape);
  rhs = asMatrix(rhs, !rhsT, shape);
  return n.reshapeResult(matmul(lhs, rhs, lhsT, rhsT), shape);
}

Results expandBatchDot(Node &n) {
  return matmul(n[0], n[1], n.flag("transpose_a", false), n.flag("transpose_b", false));
}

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
  Shape weightShape(int64_t outer, int64_t inner) const {
    Shape shape(taps);
    shape.insert(shape.begin(), outer);
    shape.insert(shape.begin() + channels, inner);
    return shape;
  }

  Expr toChannelsLast(Expr x) const { return x.moveAxis(channels, rank() - 1); }
  Expr fromChannelsLast(Expr x) const { return x.moveAxis(rank() - 1, channels); }
  Expr toFilter(Expr weight) const { return toChannelsLast(weight).moveAxis(0, rank() - 1); }

  Shape taps;
  int64_t features, channels = 1;
};

template <bool isTransposed>
void constrainConvolution(PendingNode &n) {
  sameDType(n);
  Convolution c(n);
  if (n.inputCount() == 3)
    n.expectShape(n.input(2), c.features);
  n.expectShape(n.input(0), Shape(c.rank(), unknown));
  if (!n.ok())
    return;
  int64_t channels = shapeOf(n.input(0))[c.channels];
  n.require(channels == unknown || channels % c.groups == 0,
            "num_group must divide the data's " + Twine(channels) + " channels");
  if (isTransposed)
    n.expectShape(n.input(1), c.weightShape(channels, c.features / c.groups));
  else
    n.expectShape(n.input(1),
                  c.weightShape(c.features, channels == unknown ? unknown : channels / c.groups));
}

Results expandConvolution(Node &n) {
  Convolution c(n);
  Expr image = c.toChannelsLast(n[0]);
  return c.fromChannelsLast(addBias(n, conv(image, c.toFilter(n[1]), c)));
}

Results expandDeconvolution(Node &n) {
  Convolution c(n);
  Shape extra = n.sizes("adj", c.taps.size(), 0), target = n.integers("target_shape");
  bool hasTarget = llvm::any_of(target, [](int64_t size) { return size != 0; });
  if (hasTarget)
    target = n.sizes("target_shape", c.taps.size(), 1);
  Expr features = c.toChannelsLast(n[0]);

  // `adj` takes back padding at the end, and beyond that appends zeros that no window reaches.
  Shape image{features.shape()[0]}, zeros(c.rank(), 0), appended = zeros;
  for (size_t axis = 0; axis < c.taps.size(); ++axis) {
    int64_t steps = features.shape()[axis + 1] - 1;
    if (!n.require(isValidShape({c.strides[axis], steps}) &&
                       isValidShape({c.dilations[axis], c.taps[axis]}),
                   "the data is empty or the result too large"))
      return {};
    int64_t full = c.strides[axis] * steps + c.dilations[axis] * (c.taps[axis] - 1) + 1;
    if (hasTarget) {
      n.require(target[axis] <= full, "target_shape is larger than the windows reach");
      c.padBefore[axis] = (full - target[axis] + 1) / 2;
      extra[axis] = (full - target[axis]) % 2;
    }
    c.padAfter[axis] = std::max<int64_t>(c.padBefore[axis] - extra[axis], 0);
    image.push_back(full - c.padBefore[axis] - c.padAfter[axis]);
    appended[axis + 1] = std::max<int64_t>(extra[axis] - c.padBefore[axis], 0);
  }
  image.push_back(c.features);
  if (!n.ok())
    return {};
  Expr y = convTranspose(features, c.toFilter(n[1]), c, image).pad(zeros, appended);
  return c.fromChannelsLast(addBias(n, y));
}

} // namespace

void addLinearOperators(OperatorTable &table) {
  table.add({"FullyConnected"}, {.expand = expandFullyConnected,
                                 .constrain = constrainFullyConnected,
                                 .listInputs = listWeightAndBias<false>});
  table.add({"dot"}, {expandDot, {"lhs", "rhs"}});
  table.add({"batch_dot"}, {expandBatchDot, {"lhs", "rhs"}});
  table.add({"Convolution", "Convolution_v1"}, {.expand = expandConvolution,
                                                .constrain = constrainConvolution<false>,
                                                .listInputs = listWeightAndBias<false>});
  table.add({"Deconvolution"}, {.expand = expandDeconvolution,
                                .constrain = constrainConvolution<true>,
                                .listInputs = listWeightAndBias<true>});
}

} // namespace ingot::mxnet
