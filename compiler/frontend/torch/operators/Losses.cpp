// Losses that a model's own `forward` may compute.

#include "compiler/frontend/torch/reader/Operators.h"

namespace ingot::torch {

namespace {

/// `total` is what a mean divides by.
Expr reduceLosses(Node &n, Expr losses, Expr total = {}) {
  constexpr int64_t none = 0, mean = 1;
  int64_t reduction = n.integer("reduction", mean);
  if (reduction == none)
    return losses;
  Expr sum = losses.sum(sequence(0, losses.rank())).reshape({});
  return reduction == mean ? sum / (total ? total : sum.filled(losses.count())) : sum;
}

/// `logP` is [classes], or [samples, classes, ...].
Results measureLikelihood(Node &n, Expr logP) {
  int64_t axis = logP.rank() > 1;
  double smoothing = n.real("label_smoothing"), ignored = n.real("ignore_index", -100);
  if (!n.hasRank(logP, 1))
    return {};
  Size classes = logP.sizes()[axis];
  Expr weights = n.has("weight") ? n.operand("weight") : n.b.constant(logP.dtype(), classes, 1);
  Expr weighted = logP * weights.alongAxis(axis, logP.rank()), target = n[1];
  auto overClasses = [&](Expr x) { return -unstack(x.sum(axis), axis, 0); };
  Expr even = overClasses(weighted) / logP.builder().constant(logP.dtype(), {}, classes);
  auto smoothed = [&](Expr own) {
    return smoothing == 0 ? own : own * (1 - smoothing) + even * smoothing;
  };
  if (isFloat(target.dtype()))
    return reduceLosses(n, smoothed(overClasses(weighted * target.cast(logP.dtype()))));
  if (!n.hasRank(target, logP.rank() - 1, logP.rank() - 1))
    return {};
  Expr counts = ~equal(target, ignored),
       label = n.checkedRows(select(counts, target.cast(DType::I64), 0), classes, "classes");
  Expr own = -unstack(takeAlong(weighted, insertAxis(label, axis), axis), axis, 0);
  Expr total =
      select(counts, take(weights, label, 0), 0).sum(sequence(0, label.rank())).reshape({});
  return {reduceLosses(n, select(counts, smoothed(own), 0), total), total};
}

Expr expandBinaryEntropy(Node &n) {
  Expr x = n.operand(0), target = n.operand(1), losses = (1 - target) * x;
  Expr factor = n.has("pos_weight") ? (n.operand("pos_weight") - 1) * target + 1 : target.filled(1);
  losses = losses + factor * apply<SoftplusOp>(-x);
  return reduceLosses(n, n.has("weight") ? losses * n.operand("weight") : losses);
}

/// Quadratic up to `width`, and then of slope 1.
Expr smoothDistance(Node &n, double width) {
  Expr distance = apply<AbsOp>(n.operand(0) - n.operand(1));
  return width == 0 ? distance
                    : select(distance < width, distance * distance * (0.5 / width),
                             distance - 0.5 * width);
}

} // namespace

void addLossOperators(OperatorTable &table) {
  table.add("nll_loss nll_loss_nd nll_loss_forward",
            [](Node &n) { return measureLikelihood(n, n.operand(0)); });
  table.add("cross_entropy_loss", [](Node &n) {
    Expr x = n.operand(0);
    return measureLikelihood(n,
                             n.b.create<SoftmaxOp>(x, int64_t{x.rank() > 1}, /*logarithm=*/true));
  });
  table.add("binary_cross_entropy_with_logits", expandBinaryEntropy);
  table.add("mse_loss", [](Node &n) {
    Expr difference = n.operand(0) - n.operand(1);
    return reduceLosses(n, difference * difference);
  });
  table.add("l1_loss", [](Node &n) { return reduceLosses(n, smoothDistance(n, 0)); });
  table.add("smooth_l1_loss",
            [](Node &n) { return reduceLosses(n, smoothDistance(n, n.real("beta", 1))); });
  table.add("huber_loss", [](Node &n) {
    return reduceLosses(n, smoothDistance(n, n.real("delta", 1)) * n.real("delta", 1));
  });
}

} // namespace ingot::torch
