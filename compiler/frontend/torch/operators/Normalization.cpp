// The norms.

#include "ops/compose/Normalization.h"
#include "compiler/frontend/torch/reader/Operators.h"

#include <cfloat>

namespace ingot::torch {

namespace {

/// `weight` and `bias` may be left out, and are laid along the axes from `axis` on.
Expr applyAffine(Node &n, Expr x, int64_t axis) {
  auto aligned = [&](Key key) {
    Expr parameter = n[key].cast(x.dtype());
    Sizes shape = parameter.sizes();
    shape.resize(std::max(x.rank() - axis, parameter.rank()), 1);
    return parameter.reshape(shape);
  };
  Expr scaled = n.has("weight") ? x * aligned("weight") : x;
  return n.has("bias") ? scaled + aligned("bias") : scaled;
}

Expr reciprocalDeviation(Expr variance, double epsilon) {
  return 1 / apply<SqrtOp>(variance + epsilon);
}

Results normalizeByStatistics(Node &n, Expr x, double epsilon) {
  n.ignore({"momentum"});
  Sizes channels = n.sizeOf(x, 1);
  auto read = [&](Key key, double fallback) {
    return n.has(key) ? n[key].cast(x.dtype()).conform(channels)
                      : n.b.constant(x.dtype(), channels, fallback);
  };
  Expr mean = read("running_mean", 0), variance = read("running_var", 1);
  Expr scale = read("weight", 1) / apply<SqrtOp>(variance + epsilon);
  Expr y = n.b.create<BatchNormOp>(x, mean, scale, read("bias", 0), 1),
       none = n.b.constant(x.dtype(), 0, 0);
  return {y, none, none, mean, variance};
}

/// The last two results are the new running statistics. Most forms also write those in place.
Results normalizeByBatch(Node &n, Expr x, ArrayRef<int64_t> axes, double epsilon) {
  Expr mean = x.mean(axes), variance = x.variance(axes);
  auto perChannel = [&](Expr each) { return each.mean(0).reshape(n.sizeOf(x, 1)); };
  Results results{applyAffine(n, standardize(x, axes, epsilon), 1), perChannel(mean),
                  perChannel(reciprocalDeviation(variance, epsilon))};
  Expr count = variance.filled(Sizes(permute(x.sizes(), axes)).product());
  double momentum = n.real("momentum");
  for (auto [key, fresh] :
       {std::pair("running_mean", mean), {"running_var", variance * count / (count - 1)}}) {
    if (!n.has(key))
      continue;
    Expr kept = n[key].cast(x.dtype()) * (1 - momentum);
    results.push_back(apply<StopGradientOp>(kept + perChannel(fresh) * momentum));
    if (!n.kind().contains("functional"))
      n.write(key, results.back());
  }
  return results;
}

Results expandBatchNorm(Node &n) {
  Expr x = n.operand(0);
  double epsilon = n.real("eps");
  if (!n.hasRank(x, 2))
    return {};
  if (n.flag("training") || n.flag("use_input_stats"))
    return normalizeByBatch(
        n, x, n.has("training") ? join({0, sequence(2, x.rank())}) : sequence(2, x.rank()),
        epsilon);
  return normalizeByStatistics(n, x, epsilon);
}

/// The last axes, as many as `normalized_shape` has.
Axes readNormalizedAxes(Node &n, Expr x) {
  auto count = std::ssize(n.list("normalized_shape"));
  return n.hasRank(x, std::max<int64_t>(count, 1)) && n.require(count > 0, "it needs an axis")
             ? sequence(x.rank() - count, x.rank())
             : Axes{0};
}

Results expandLayerNorm(Node &n) {
  Expr x = n.operand(0);
  Axes axes = readNormalizedAxes(n, x);
  double epsilon = n.real("eps", 1e-5);
  return {applyAffine(n, standardize(x, axes, epsilon), axes[0]), x.mean(axes),
          reciprocalDeviation(x.variance(axes), epsilon)};
}

Results expandRmsNorm(Node &n) {
  Expr x = n.operand(0);
  Axes axes = readNormalizedAxes(n, x);
  double epsilon = n.real("eps", x.dtype() == DType::F64 ? DBL_EPSILON : FLT_EPSILON);
  return {applyAffine(n, standardize(x, axes, epsilon, /*uncentred=*/true), axes[0]),
          reciprocalDeviation((x * x).mean(axes), epsilon)};
}

/// [batch, groups, all elements of a group]
Expr splitIntoGroups(Node &n, Expr x) {
  n.ignore({"N", "C", "HxW"});
  int64_t groups = n.perAxis(n.has("group") ? "group" : "num_groups", 1, 1)[0];
  if (!n.hasRank(x, 2) ||
      !n.requireEqual(x.sizes()[1] % groups, 0, "the groups must divide the channels"))
    return x;
  return x.reshape(
      {x.sizes()[0], groups, x.sizes()[1] / groups * x.sizes().dropFront(2).product()});
}

Results expandGroupNorm(Node &n) {
  Expr x = n.operand(0), groups = splitIntoGroups(n, x);
  double epsilon = n.real("eps", 1e-5);
  return {applyAffine(n, standardize(groups, 2, epsilon).reshape(x.sizes()), 1),
          unstack(groups.mean(2), 2, 0),
          unstack(reciprocalDeviation(groups.variance(2), epsilon), 2, 0)};
}

/// The gradient for what `standardize` took, from its result and the gradient of that.
Expr pullThroughMoments(Expr normal, Expr gradient, Expr reciprocal, ArrayRef<int64_t> axes) {
  Expr centred = gradient - gradient.mean(axes);
  return (centred - normal * (gradient * normal).mean(axes)) * reciprocal;
}

Results expandLayerNormBackward(Node &n) {
  n.ignore({"output_mask", "bias"});
  Expr gradient = n[0].widened(), x = n[1].widened(), reciprocal = n["rstd"].cast(x.dtype());
  Axes axes = readNormalizedAxes(n, x), others = sequence(0, axes[0]);
  Expr normal = (x - n["mean"].cast(x.dtype())) * reciprocal;
  Sizes shape = x.sizes().dropFront(axes[0]);
  return {pullThroughMoments(normal,
                             n.has("weight") ? gradient * n["weight"].cast(x.dtype()) : gradient,
                             reciprocal, axes),
          (gradient * normal).sum(others).reshape(shape), gradient.sum(others).reshape(shape)};
}

Results expandGroupNormBackward(Node &n) {
  n.ignore({"output_mask"});
  Expr gradient = n[0].widened(), x = n[1].widened(), groups = splitIntoGroups(n, x);
  if (!n.hasRank(n["mean"], 2, 2) || !n.hasRank(n["rstd"], 2, 2))
    return {};
  Expr reciprocal = insertAxis(n["rstd"].cast(x.dtype()), 2),
       normal = (groups - insertAxis(n["mean"].cast(x.dtype()), 2)) * reciprocal;
  Expr scaled = applyAffine(n, gradient, 1).reshape(groups.sizes());
  Axes others = join({0, sequence(2, x.rank())});
  return {pullThroughMoments(normal, scaled, reciprocal, 2).reshape(x.sizes()),
          (gradient * normal.reshape(x.sizes())).sum(others).reshape(x.sizes()[1]),
          gradient.sum(others).reshape(x.sizes()[1])};
}

Results expandWeightNorm(Node &n) {
  Expr direction = n.operand(0);
  Axes others = sequence(0, direction.rank());
  llvm::erase(others, n.integer("dim") == -1 ? -1 : n.axis("dim", direction));
  Expr norm = normOf(n, direction, others, 2);
  return {direction * (n.operand(1) / norm), norm};
}

} // namespace

void addNormalizationOperators(OperatorTable &table) {
  table.add("batch_norm instance_norm native_batch_norm _native_batch_norm_legit "
            "_native_batch_norm_legit_no_training "
            "_native_batch_norm_legit_functional _batch_norm_no_update",
            expandBatchNorm);
  table.add("layer_norm native_layer_norm", expandLayerNorm);
  table.add("rms_norm _fused_rms_norm", expandRmsNorm);
  table.add("group_norm native_group_norm", expandGroupNorm);
  table.add("native_layer_norm_backward", expandLayerNormBackward);
  table.add("native_group_norm_backward", expandGroupNormBackward);
  table.add("_weight_norm _weight_norm_interface", expandWeightNorm);
}

} // namespace ingot::torch
