// Reductions, and running ones.

#include "compiler/frontend/onnx/reader/Operators.h"

#include <cmath>

namespace ingot::onnx {
namespace {

/// `isReal` says that `function` works only on floats.
Results reduce(Node &n, Expr (*function)(Expr, ArrayRef<int64_t>), bool isReal) {
  Axes axes = n.resolve(n.integersOrInput("axes", 1), n[0].rank());
  Sizes shape;
  if (axes.empty() && !n.flag("noop_with_empty_axes"))
    axes = sequence(0, n[0].rank());
  llvm::sort(axes);
  for (auto [axis, size] : llvm::enumerate(n[0].sizes()))
    if (bool isReduced = llvm::is_contained(axes, axis); !isReduced || n.flag("keepdims", true))
      shape.push_back(isReduced ? 1 : size);
  if (!n.ok())
    return {};
  Expr x = isReal && !isFloat(n[0].dtype()) ? n[0].cast(DType::F64) : n[0].widened();
  return function(x, axes).cast(n[0].dtype()).reshape(shape);
}

template <ReduceKind kind>
Results expandArgExtreme(Node &n) {
  int64_t axis = n.axis(0);
  if (!n.ok())
    return {};
  Size size = n[0].sizes()[axis];
  if (!size.isFixed())
    n.requireAtMost(1, size, "its axis may not be empty");
  bool takesLast = n.flag("select_last_index");
  Expr found = argExtreme(takesLast ? reverse(n[0], axis) : n[0], axis, kind);
  found = takesLast ? found.filled(size - 1) - found : found;
  return n.flag("keepdims", true) ? found : unstack(found, axis, 0);
}

template <ReduceKind kind>
Results expandCumulative(Node &n) {
  int64_t rank = n[0].rank(), axis = n.resolve(n.constantInteger(1), rank);
  if (!n.ok() || n[0].count() == 0)
    return n[0];
  Expr x = n.flag("reverse") ? reverse(n[0], axis) : n[0];
  if (Sizes none(rank, 0), one = none; n.flag("exclusive")) {
    Size size = n[0].sizes()[axis];
    one[axis] = minOf(size, 1);
    x = x.sliceAxis(axis, 0, size - one[axis])
            .pad(one, none, kind == ReduceKind::Product)
            .conform(x.sizes());
  }
  x = cumulative(x, axis, kind);
  return n.flag("reverse") ? reverse(x, axis) : x;
}

} // namespace

void addReductionOperators(OperatorTable &table) {
  using Axes = ArrayRef<int64_t>;
  auto add = [&](StringRef name, Expr (*function)(Expr, Axes), bool isReal = false) {
    table.add(name, [=](Node &n) { return reduce(n, function, isReal); });
  };
  table.add("LogCumSumExp",
            [](Node &n) { return accumulate(n[0], n.axis(0), -HUGE_VAL, logAddExp); });
  add("ReduceSum", [](Expr x, Axes axes) { return x.sum(axes); });
  add("ReduceMean", meanOf);
  add("ReduceProd", [](Expr x, Axes axes) { return x.reduce(ReduceKind::Product, axes); });
  add("ReduceMax", [](Expr x, Axes axes) { return findExtreme(x, axes, ReduceKind::Max); });
  add("ReduceMin", [](Expr x, Axes axes) { return findExtreme(x, axes, ReduceKind::Min); });
  add("ReduceSumSquare", [](Expr x, Axes axes) { return (x * x).sum(axes); });
  add("ReduceL1", [](Expr x, Axes axes) { return apply<AbsOp>(x).sum(axes); });
  add(
      "ReduceL2", [](Expr x, Axes axes) { return apply<SqrtOp>((x * x).sum(axes)); },
      /*isReal=*/true);
  add("ReduceLogSum", [](Expr x, Axes axes) { return apply<LogOp>(x.sum(axes)); }, /*isReal=*/true);
  add("ReduceLogSumExp", logSumExp, /*isReal=*/true);
  table.add("ArgMax", expandArgExtreme<ReduceKind::Max>);
  table.add("ArgMin", expandArgExtreme<ReduceKind::Min>);
  table.add("CumSum", expandCumulative<ReduceKind::Sum>);
  table.add("CumProd", expandCumulative<ReduceKind::Product>);
}

} // namespace ingot::onnx
