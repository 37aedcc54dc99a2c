// Softmax and the norms.

#include "ops/compose/Normalization.h"
#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

/// Before opset 13 all axes from `axis` on count as one.
Results onRows(Node &n, function_ref<Expr(Expr, int64_t)> function) {
  int64_t axis = n.axis(n.opset < 13 ? 1 : -1);
  if (!n.ok() || n[0].count() == 0)
    return n[0];
  if (n.opset >= 13 || axis == n[0].rank() - 1)
    return function(n[0], axis);
  return function(groupAxes(n[0], axis, n[0].rank()), 1).reshape(n[0].sizes());
}

template <bool logarithm>
Results expandSoftmax(Node &n) {
  return onRows(n, [&](Expr x, int64_t axis) { return n.b.create<SoftmaxOp>(x, axis, logarithm); });
}

Results expandHardmax(Node &n) {
  return onRows(n, [&](Expr x, int64_t axis) {
    Expr first = argExtreme(x, axis, ReduceKind::Max);
    return equal(first, positions(n.b, x.sizes()[axis], axis, x.rank())).cast(x.dtype());
  });
}

double epsilonOf(Node &n) { return n.real("epsilon", 1e-5F); }

/// By inputs 1 and 2, which have a number for each position of axis 1.
Expr scaleChannels(Node &n, Expr x) {
  if (!n.ok() || !n.hasShape(1, x.sizes()[1]) || !n.hasShape(2, x.sizes()[1]))
    return x;
  return scaleAndShift(x, n[1], n[2], 1);
}

Results expandBatchNorm(Node &n) {
  // Without `spatial`, each element of a sample has statistics of its own.
  Expr x = n[0].rank() < 2 || !n.flag("spatial", true)
               ? groupAxes(n[0], std::min<int64_t>(n[0].rank(), 1), n[0].rank())
               : n[0];
  x = x.widened();
  auto parameter = [&](size_t input) {
    Expr flat = n[input].reshape(n[input].count());
    return (n.ok() ? flat.conform(x.sizes()[1]) : flat).cast(x.dtype());
  };
  auto statistic = [&](size_t input) {
    n.markAsStatistic(input);
    return apply<StopGradientOp>(parameter(input));
  };
  auto finish = [&](Expr y) { return y.cast(n[0].dtype()).reshape(n[0].sizes()); };
  Expr mean = statistic(3), variance = statistic(4);
  if (n.opset >= 14 ? !n.flag("training_mode") : !n.hasOutput(1)) {
    Expr deviation = apply<SqrtOp>(variance + epsilonOf(n)), scale = parameter(1) / deviation;
    return finish(n.b.create<BatchNormOp>(x, mean, scale, parameter(2), 1));
  }
  Axes others = join({0, sequence(2, x.rank())});
  double momentum = n.real("momentum", 0.9F);
  auto update = [&](Expr old, Expr batch) {
    Expr kept = old * momentum;
    return (kept + batch.reshape(old.sizes()) * (1 - momentum)).cast(n[3].dtype());
  };
  return {finish(scaleChannels(n, standardize(x, others, epsilonOf(n)))),
          update(mean, x.mean(others)), update(variance, x.variance(others))};
}

template <bool uncentred>
Results expandLayerNorm(Node &n) {
  Axes axes = sequence(n.axis(-1), n[0].rank());
  Expr x = n[0].widened(), y = standardize(x, axes, epsilonOf(n), uncentred);
  y = y * n[1].cast(x.dtype()).broadcast(x.sizes());
  if (n[2])
    y = y + n[2].cast(x.dtype()).broadcast(x.sizes());
  if (uncentred)
    return y.cast(n[1].dtype());
  DType stashed = n.dtype("stash_type");
  return {y.cast(n[0].dtype()), x.mean(axes).cast(stashed),
          (1 / apply<SqrtOp>(x.variance(axes) + epsilonOf(n))).cast(stashed)};
}

Results expandInstanceNorm(Node &n) {
  if (!n.hasRank(0, 3, maxRank))
    return {};
  return scaleChannels(n, standardize(n[0].widened(), sequence(2, n[0].rank()), epsilonOf(n)))
      .cast(n[0].dtype());
}

/// Before opset 21 the scale and the shift are for each group, not for each channel.
Results expandGroupNorm(Node &n) {
  int64_t groups = n.positive("num_groups");
  if (!n.hasRank(0, 2, maxRank) ||
      !n.requireEqual(n[0].sizes()[1] % groups, 0, "num_groups must divide the channels"))
    return {};
  Expr y = standardize(
      n[0].widened().reshape({n[0].sizes()[0], groups,
                              n[0].sizes()[1] / groups * n[0].sizes().dropFront(2).product()}),
      2, epsilonOf(n));
  return scaleChannels(n, n.opset < 21 ? y : y.reshape(n[0].sizes()))
      .cast(n[0].dtype())
      .reshape(n[0].sizes());
}

Results expandMeanVarianceNorm(Node &n) {
  Axes axes = n.resolve(n.has("axes") ? n.integers("axes") : Axes{0, 2, 3}, n[0].rank());
  axes = axes.empty() ? sequence(0, n[0].rank()) : axes;
  llvm::sort(axes);
  Expr x = n[0].widened(), centred = x - x.mean(axes);
  return (centred / (apply<SqrtOp>(x.variance(axes)) + n.real("epsilon", 1e-9))).cast(n[0].dtype());
}

Results expandLpNorm(Node &n) {
  int64_t axis = n.axis(-1), p = n.integer("p", 2);
  n.require(p == 1 || p == 2, "p must be 1 or 2");
  Expr x = n[0].widened(),
       norm = p == 1 ? apply<AbsOp>(x).sum(axis) : apply<SqrtOp>((x * x).sum(axis));
  return (x / select(equal(norm, 0), 1, norm)).cast(n[0].dtype());
}

} // namespace

void addNormalizationOperators(OperatorTable &table) {
  table.add("Softmax", expandSoftmax<false>);
  table.add("LogSoftmax", expandSoftmax<true>);
  table.add("Hardmax", expandHardmax);
  table.add("BatchNormalization", expandBatchNorm);
  table.add("LayerNormalization", expandLayerNorm<false>);
  table.add("RMSNormalization", expandLayerNorm<true>);
  table.add("SimplifiedLayerNormalization", expandLayerNorm<true>);
  table.add("InstanceNormalization", expandInstanceNorm);
  table.add("GroupNormalization", expandGroupNorm);
  table.add("MeanVarianceNormalization", expandMeanVarianceNorm);
  table.add("LpNormalization", expandLpNorm);
}

} // namespace ingot::onnx
