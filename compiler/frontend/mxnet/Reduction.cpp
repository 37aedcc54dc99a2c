#include "compiler/frontend/mxnet/Operator.h"

namespace ingot::mxnet {
namespace {

Results expandReduction(Node &n, function_ref<Expr(Expr, ArrayRef<int64_t>)> reduce) {
  Expr x = n[0];
  Shape listed = n.axes("axis", x.rank()), axes, kept;
  bool exclude = n.flag("exclude", false);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (listed.empty() || llvm::is_contained(listed, axis) != exclude)
      axes.push_back(axis);
    else
      kept.push_back(x.shape()[axis]);
  }
  if (!n.ok())
    return {};
  Expr y = reduce(x, axes);
  return n.flag("keepdims", false) ? y : n.reshapeResult(y, kept);
}

template <ReduceKind kind>
Results expandPlain(Node &n) {
  return expandReduction(n, [](Expr x, ArrayRef<int64_t> axes) { return x.reduce(kind, axes); });
}

Results expandMean(Node &n) {
  return expandReduction(n, [](Expr x, ArrayRef<int64_t> axes) {
    return (isFloat(x.dtype()) ? x : x.cast(DType::I64)).mean(axes).cast(x.dtype());
  });
}

} // namespace

void addReductionOperators(OperatorTable &table) {
  table.add({"sum", "sum_axis"}, {expandPlain<ReduceKind::Sum>});
  table.add({"prod"}, {expandPlain<ReduceKind::Product>});
  table.add({"max", "max_axis"}, {expandPlain<ReduceKind::Max>});
  table.add({"min", "min_axis"}, {expandPlain<ReduceKind::Min>});
  table.add({"mean"}, {expandMean});
}

} // namespace ingot::mxnet
