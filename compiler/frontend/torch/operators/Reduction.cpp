// Reductions, and running ones.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Pooling.h"
#include "ops/compose/Reductions.h"

namespace ingot::torch {

namespace {

/// From a result that keeps the reduced `axes` with size 1.
Expr dropAxes(Node &n, Expr kept, ArrayRef<int64_t> axes) {
  Sizes shape, from = kept.sizes();
  for (auto [axis, size] : llvm::enumerate(from))
    if (n.flag("keepdim") || !llvm::is_contained(axes, axis))
      shape.push_back(size);
  return kept.reshape(shape);
}

Expr reduceAxes(Node &n, Expr x, function_ref<Expr(Expr, ArrayRef<int64_t>)> function) {
  x = withAxis(x);
  Axes axes = readAxes(n, "dim", x);
  return n.ok() ? dropAxes(n, function(x, axes), axes) : x;
}

/// Elements that tie share the gradient evenly.
template <ReduceKind kind>
Expr expandExtreme(Node &n) {
  return reduceAxes(n, n[0], [&](Expr x, ArrayRef<int64_t> axes) {
    Expr found = findExtreme(x, axes, kind);
    if (!n.mayDifferentiate() || !isFloat(x.dtype()))
      return found;
    found = apply<StopGradientOp>(found);
    Expr ties = equal(x, found) & (apply<AbsOp>(x) < HUGE_VAL);
    Expr nothing = select(ties, x - apply<StopGradientOp>(x), 0).sum(axes);
    return found + nothing / apply<MaxOp>(ties.cast(x.dtype()).sum(axes), 1);
  });
}

template <ReduceKind kind>
Results expandExtremeAndPlace(Node &n) {
  Expr x = withAxis(n[0]);
  int64_t axis = n.axis("dim", x);
  Expr at = argExtreme(x, axis, kind);
  if (!n.ok())
    return {};
  Expr numbers = x.dtype() == DType::Bool ? x.cast(DType::U8) : x;
  return {dropAxes(n, n.b.create<ReduceOp>(kind, numbers, axis, /*first_wins=*/true), axis),
          dropAxes(n, at, axis)};
}

template <ReduceKind kind>
Expr expandArgExtreme(Node &n) {
  if (n.has("dim"))
    return reduceAxes(n, n[0],
                      [](Expr x, ArrayRef<int64_t> axes) { return argExtreme(x, axes[0], kind); });
  return argExtreme(n[0].reshape(n[0].count()), 0, kind)
      .reshape(Shape(n.flag("keepdim") ? n[0].rank() : 0, 1));
}

/// With an empty list of axes, these two reduce none.
template <ReduceKind kind>
Expr expandTruth(Node &n) {
  Expr truth = n[0].cast(DType::Bool);
  if (n.has("dim") && n.integers("dim").empty()) {
    n.ignore({"keepdim"});
    return truth;
  }
  return reduceAxes(n, truth,
                    [](Expr x, ArrayRef<int64_t> axes) { return findExtreme(x, axes, kind); });
}

template <bool takesRoot>
Results expandVariance(Node &n) {
  double correction = n.real("correction", n.flag("unbiased", true) ? 1 : 0);
  Expr variance = reduceAxes(n, n.operand(0), [&](Expr x, ArrayRef<int64_t> axes) {
    Expr centred = x - x.mean(axes), total = (centred * centred).sum(axes);
    return total /
           apply<MaxOp>(total.filled(Sizes(permute(x.sizes(), axes)).product()) - correction, 0);
  });
  return {takesRoot ? apply<SqrtOp>(variance) : variance, reduceAxes(n, n.operand(0), meanOf)};
}

Expr expandNorm(Node &n) {
  double p = n.has("p") ? n.real("p") : n.real("ord", 2);
  return reduceAxes(n, n.operand(0), [&](Expr x, ArrayRef<int64_t> axes) {
    n.require(!n.kind().ends_with("linalg_norm") || !n.has("ord") || axes.size() == 1,
              "norms of matrices are not supported");
    return normOf(n, x, axes, p);
  });
}

/// Of equal elements the last counts.
template <ReduceKind kind>
Results expandRunningExtreme(Node &n) {
  Expr x = withAxis(n.operand(0));
  int64_t axis = n.axis(1, x);
  auto largest = [&](Expr y) {
    return accumulate(y, axis, leastOf(y.dtype()),
                      [](Expr lhs, Expr rhs) { return apply<MaxOp>(lhs, rhs); });
  };
  // Turns the order round, and overflows for no integer.
  auto turn = [](Expr y) {
    return kind == ReduceKind::Max ? y : (isFloat(y.dtype()) ? -y : -y - 1);
  };
  Expr values = turn(largest(turn(x))), at = positions(n.b, n.sizeOf(x, axis), axis, x.rank());
  return {values, largest(select(equal(x, values) | isNan(x), at, 0))};
}

template <ReduceKind kind>
Expr expandCumulative(Node &n) {
  Expr x = withAxis(n.operand(0));
  int64_t axis = n.axis(1, x);
  return x.count() == 0 ? x : cumulative(x, axis, kind);
}

} // namespace

Axes readAxes(Node &n, Key key, Expr x) {
  Axes axes = n.resolve(n.integers(key), x.rank());
  llvm::sort(axes);
  return axes.empty() ? sequence(0, x.rank()) : axes;
}

Expr normOf(Node &n, Expr x, ArrayRef<int64_t> axes, double p) {
  if (std::isinf(p))
    return findExtreme(apply<AbsOp>(x), axes, p > 0 ? ReduceKind::Max : ReduceKind::Min);
  if (p == 0 || p == 1)
    return (p == 0 ? x.cast(DType::Bool).cast(x.dtype()) : apply<AbsOp>(x)).sum(axes);
  Expr total = (p == 2 ? x * x : apply<PowOp>(apply<AbsOp>(x), p)).sum(axes);
  auto root = [&](Expr y) { return p == 2 ? apply<SqrtOp>(y) : apply<PowOp>(y, 1 / p); };
  // At 0 the gradient is 0, where that of the root would be infinite.
  return n.mayDifferentiate() && p > 0
             ? select(equal(total, 0), 0, root(select(equal(total, 0), 1, total)))
             : root(total);
}

void addReductionOperators(OperatorTable &table) {
  using enum ReduceKind;
  using Axes = ArrayRef<int64_t>;
  auto add = [&](StringRef names, Expr (*function)(Expr, Axes),
                 Operator::Kind kind = Operator::Kind::Computes) {
    table.add(names, [=](Node &n) { return reduceAxes(n, n.operand(0), function); }, kind);
  };
  add("sum", [](Expr x, Axes axes) { return x.sum(axes); }, Operator::Kind::IsLinear);
  add("mean", meanOf, Operator::Kind::IsLinear);
  add("prod", [](Expr x, Axes axes) { return x.reduce(Product, axes); });
  add("logsumexp special_logsumexp", logSumExp);
  add("nansum", [](Expr x, Axes axes) { return select(isNan(x), 0, x).sum(axes); });
  table.add("count_nonzero", [](Node &n) {
    return reduceAxes(n, n[0].cast(DType::Bool).cast(DType::I64),
                      [](Expr x, Axes axes) { return x.sum(axes); });
  });
  table.add("amax max", expandExtreme<Max>);
  table.add("amin min", expandExtreme<Min>);
  table.add("aminmax",
            [](Node &n) { return Results{expandExtreme<Min>(n), expandExtreme<Max>(n)}; });
  table.add("max.dim", expandExtremeAndPlace<Max>);
  table.add("min.dim", expandExtremeAndPlace<Min>);
  table.add("argmax", expandArgExtreme<Max>);
  table.add("argmin", expandArgExtreme<Min>);
  table.add("any _is_any_true", expandTruth<Max>);
  table.add("all _is_all_true", expandTruth<Min>);
  table.add("var var_mean", expandVariance<false>);
  table.add("std std_mean", expandVariance<true>);
  table.add("norm linalg_vector_norm linalg_norm frobenius_norm", expandNorm);
  table.add("cummax", expandRunningExtreme<Max>);
  table.add("cummin", expandRunningExtreme<Min>);
  table.add("logcumsumexp", [](Node &n) {
    Expr x = withAxis(n.operand(0));
    return accumulate(x, n.axis(1, x), -HUGE_VAL, logAddExp);
  });
  table.add("cumsum", expandCumulative<Sum>);
  table.add("cumprod", expandCumulative<Product>);
}

} // namespace ingot::torch
