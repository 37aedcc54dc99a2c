// Norms and softmax.

#include "ops/compose/Normalization.h"
#include "compiler/frontend/mxnet/reader/Operator.h"

#include <cmath>

namespace ingot::mxnet {
namespace {

/// The data and the output agree, and every other input has one number for each channel.
template <int64_t defaultAxis>
void constrainNorm(PendingNode &n) {
  n.sameShapes({n.input(0), n.output()});
  n.sameDTypes({n.input(0), n.output()});
  std::optional<Sizes> data = n.knownShape(n.input(0));
  if (!data)
    return;
  int64_t axis = n.axis("axis", defaultAxis, std::ssize(*data));
  for (Value parameter : n.inputs().drop_front()) {
    if (!n.ok())
      return;
    n.expectShape(parameter, (*data)[axis]);
    // Half-precision models keep these in float32, and they are converted as needed.
    if (findDType(n.input(0).getType()) == DType::F64 && !findDType(parameter.getType()))
      n.expectDType(parameter, DType::F64);
  }
}

void updateMovingAverage(Node &n, Expr moving, Expr batch) {
  double momentum = n.real("momentum", 0.9);
  n.state.updateState(moving, [&](Expr old) {
    Expr kept = old * momentum;
    return kept + batch.reshape(old.sizes()).cast(old.dtype()) * (1 - momentum);
  });
}

Results expandBatchNorm(Node &n) {
  int64_t axis = n.axis("axis", 1, n[0].rank());
  Sizes shape = n[0].sizes();
  shape[axis] = n[3].count();
  Expr x = n[0].conform(shape).widened();
  double epsilon = n.real("eps", 1e-3);
  Expr gamma = n.flag("fix_gamma", true) ? n[1].filled(1) : n[1];

  if (n.state.isTraining() && !n.flag("use_global_stats", false)) {
    Axes others = sequence(0, x.rank());
    others.erase(others.begin() + axis);
    Expr y = scaleAndShift(standardize(x, others, epsilon), gamma, n[2], axis);
    updateMovingAverage(n, n[3], x.mean(others));
    updateMovingAverage(n, n[4], x.variance(others));
    return y.cast(n[0].dtype());
  }
  auto perChannel = [&](Expr values) { return values.conform(shape[axis]).cast(x.dtype()); };
  auto statistic = [&](Expr moving) { return apply<StopGradientOp>(perChannel(moving)); };
  Expr deviation = apply<SqrtOp>(statistic(n[4]) + epsilon);
  Expr scale = perChannel(gamma) / deviation, mean = statistic(n[3]);
  return n.b.create<BatchNormOp>(x, mean, scale, perChannel(n[2]), axis).cast(n[0].dtype());
}

Results expandLayerNorm(Node &n) {
  int64_t axis = n.axis("axis", -1, n[0].rank());
  Expr y = standardize(n[0].widened(), axis, n.real("eps", 1e-5));
  return scaleAndShift(y, n[1], n[2], axis).cast(n[0].dtype());
}

Results expandInstanceNorm(Node &n) {
  if (!n.require(n[0].rank() >= 3, "the data needs at least 3 axes"))
    return {};
  Expr y = standardize(n[0].widened(), sequence(2, n[0].rank()), n.real("eps", 1e-3));
  return scaleAndShift(y, n[1], n[2], 1).cast(n[0].dtype());
}

Results expandL2Normalization(Node &n) {
  StringRef mode = n.choice("mode", {"instance", "channel", "spatial"});
  Expr x = n[0].widened();
  Axes axes = mode == "channel" ? Axes{1} : sequence(mode == "spatial" ? 2 : 1, x.rank());
  return (x / apply<SqrtOp>((x * x).sum(axes) + n.real("eps", 1e-10))).cast(n[0].dtype());
}

void constrainGroupNorm(PendingNode &n) {
  sameDType(n);
  n.sameShapes({n.input(0), n.output()});
  for (Value parameter : n.inputs().drop_front())
    n.expectShape(parameter, n.positive("num_groups", 1));
}

/// Its scale and shift are for each group, not for each channel.
Results expandGroupNorm(Node &n) {
  int64_t groups = n.positive("num_groups", 1);
  if (!n.require(n[0].rank() >= 2 && n.needMultiple(n[0].sizes()[1], groups),
                 "num_groups must divide the channels"))
    return {};
  Sizes shape = n[0].sizes();
  shape[1] = shape[1] / groups * groups;
  Expr x = n[0].conform(shape).widened().reshape(
      {shape[0], groups, shape.dropFront().product() / groups});
  return scaleAndShift(standardize(x, 2, n.real("eps", 1e-5)), n[1], n[2], 1)
      .cast(n[0].dtype())
      .reshape(shape);
}

InputNames listSoftmaxInputs(Settings &s) {
  return s.flag("use_length", false) ? InputNames{"data", "length"} : InputNames{"data"};
}

template <bool logarithm, bool negates = false>
Results expandSoftmax(Node &n) {
  int64_t axis = n.axis("axis", -1, n[0].rank());
  if (!n.ok())
    return {};
  DType result = n.dtype("dtype").value_or(n[0].dtype());
  Expr x = byteSizeOf(result) > byteSizeOf(n[0].dtype()) ? n[0].cast(result) : n[0];
  x = (negates ? -x : x) / n.real("temperature", 1);
  if (n.inputCount() == 1)
    return n.b.create<SoftmaxOp>(x, axis, logarithm).cast(result);

  Sizes perRow = n[0].sizes();
  Expr position = positions(n.b, std::exchange(perRow[axis], 1), axis, n[0].rank());
  Expr length = n[1].cast(DType::I64).reshape(perRow);
  // An empty row keeps one element, so that nothing in it is NaN.
  Expr y = n.b.create<SoftmaxOp>(select(position < apply<MaxOp>(length, 1), x, -HUGE_VAL), axis,
                                 logarithm);
  return select(position < length, y, 0).cast(result);
}

void constrainSoftmax(PendingNode &n) {
  n.sameShapes({n.input(0), n.output()});
  if (!n.has("dtype"))
    dtypeOfFirstInput(n);
}

Results expandSoftmaxActivation(Node &n) {
  bool overChannels = n.choice("mode", {"instance", "channel"}) == "channel";
  return n.b.create<SoftmaxOp>(n[0], overChannels ? 1 : n[0].rank() - 1, /*logarithm=*/false);
}

} // namespace

void addNormalizationOperators(OperatorTable &table) {
  table.add(
      {"BatchNorm", "BatchNorm_v1", "CuDNNBatchNorm", "_contrib_SyncBatchNorm"},
      {expandBatchNorm, {"data", "gamma", "beta", "moving_mean", "moving_var"}, constrainNorm<1>});
  table.add({"LayerNorm"}, {expandLayerNorm, {"data", "gamma", "beta"}, constrainNorm<-1>});
  table.add({"InstanceNorm"}, {expandInstanceNorm, {"data", "gamma", "beta"}, constrainNorm<1>});
  table.add({"L2Normalization"}, {.expand = expandL2Normalization, .constrain = sameShapeAndDType});
  table.add({"_contrib_BatchNormWithReLU"},
            {[](Node &n) { return apply<ReluOp>(expandBatchNorm(n)[0]); },
             {"data", "gamma", "beta", "moving_mean", "moving_var"},
             constrainNorm<1>});
  table.add({"GroupNorm"}, {expandGroupNorm, {"data", "gamma", "beta"}, constrainGroupNorm});
  table.add({"softmax"}, {expandSoftmax<false>, {}, constrainSoftmax, listSoftmaxInputs});
  table.add({"log_softmax"}, {.expand = expandSoftmax<true>, .constrain = constrainSoftmax});
  table.add({"softmin"},
            {.expand = expandSoftmax<false, /*negates=*/true>, .constrain = constrainSoftmax});
  table.add({"SoftmaxActivation"},
            {.expand = expandSoftmaxActivation, .constrain = sameShapeAndDType});
}

} // namespace ingot::mxnet
