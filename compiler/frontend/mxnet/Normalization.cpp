// Norms and softmax.

#include "compiler/frontend/mxnet/Operator.h"

namespace ingot::mxnet {
namespace {

/// The data and the output agree, and every other input has one number for each channel.
template <int64_t defaultAxis>
void constrainNorm(PendingNode &n) {
  n.sameShapes({n.input(0), n.output()});
  n.sameDTypes({n.input(0), n.output()});
  std::optional<Shape> data = n.knownShape(n.input(0));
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

Expr standardize(Expr x, ArrayRef<int64_t> axes, double epsilon) {
  return x.builder().create<StandardizeOp>(x, axes, llvm::APFloat(epsilon));
}

Expr scaleAndShift(Expr x, Expr gamma, Expr beta, int64_t axis) {
  Expr scaled = x * gamma.cast(x.dtype()).alongAxis(axis, x.rank());
  return scaled + beta.cast(x.dtype()).alongAxis(axis, x.rank());
}

void updateMovingAverage(Node &n, Expr moving, Expr batch) {
  double momentum = n.real("momentum", 0.9);
  n.state.updateState(moving, [&](Expr old) {
    Expr kept = old * momentum;
    return kept + batch.reshape(old.shape()).cast(old.dtype()) * (1 - momentum);
  });
}

Results expandBatchNorm(Node &n) {
  Expr x = n[0].widened();
  int64_t axis = n.axis("axis", 1, x.rank());
  double epsilon = n.real("eps", 1e-3);
  Expr gamma = n.flag("fix_gamma", true) ? n[1].filled(1) : n[1];

  if (n.state.isTraining() && !n.flag("use_global_stats", false)) {
    Shape others = sequence(0, x.rank());
    others.erase(others.begin() + axis);
    Expr y = scaleAndShift(standardize(x, others, epsilon), gamma, n[2], axis);
    updateMovingAverage(n, n[3], x.mean(others));
    updateMovingAverage(n, n[4], x.variance(others));
    return y.cast(n[0].dtype());
  }
  auto statistic = [&](Expr moving) { return apply<StopGradientOp>(moving.cast(x.dtype())); };
  Expr deviation = apply<SqrtOp>(statistic(n[4]) + epsilon);
  Expr scale = gamma.cast(x.dtype()) / deviation, mean = statistic(n[3]);
  return n.b.create<BatchNormOp>(x, mean, scale, n[2].cast(x.dtype()), axis).cast(n[0].dtype());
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
  Shape axes = mode == "channel" ? Shape{1} : sequence(mode == "spatial" ? 2 : 1, x.rank());
  return (x / apply<SqrtOp>((x * x).sum(axes) + n.real("eps", 1e-10))).cast(n[0].dtype());
}

template <bool logarithm>
Results expandSoftmax(Node &n) {
  int64_t axis = n.axis("axis", -1, n[0].rank());
  if (!n.require(!n.flag("use_length", false), "use_length is not supported"))
    return {};
  DType result = n.dtype("dtype").value_or(n[0].dtype());
  Expr x = byteSizeOf(result) > byteSizeOf(n[0].dtype()) ? n[0].cast(result) : n[0];
  return n.b.create<SoftmaxOp>(x / n.real("temperature", 1), axis, logarithm).cast(result);
}

void constrainSoftmax(PendingNode &n) {
  n.sameShapes(n.all());
  if (!n.has("dtype"))
    sameDType(n);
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
  table.add({"softmax"}, {.expand = expandSoftmax<false>, .constrain = constrainSoftmax});
  table.add({"log_softmax"}, {.expand = expandSoftmax<true>, .constrain = constrainSoftmax});
  table.add({"SoftmaxActivation"},
            {.expand = expandSoftmaxActivation, .constrain = sameShapeAndDType});
}

} // namespace ingot::mxnet
