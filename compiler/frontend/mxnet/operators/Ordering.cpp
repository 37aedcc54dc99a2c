// Sorting, and finding the largest.

#include "compiler/frontend/mxnet/reader/Operator.h"

namespace ingot::mxnet {
namespace {

/// The data and the axis to order it along. An axis of `None` flattens it.
std::pair<Expr, int64_t> readAxis(Node &n, bool flattensByDefault) {
  if (!n.has("axis") && (flattensByDefault || n.isNone("axis")))
    return {n[0].reshape(n[0].count()), 0};
  return {n[0], n.axis("axis", -1, n[0].rank())};
}

Results expandSort(Node &n, bool givesPositions) {
  auto [x, axis] = readAxis(n, /*flattensByDefault=*/false);
  if (!n.ok())
    return {};
  Expr order = argsort(x, axis, !n.flag("is_ascend", true));
  if (givesPositions)
    return order.cast(n.dtype("dtype").value_or(DType::F32));
  return x.count() == 0 ? x : takeAlong(x, order, axis);
}

StringRef topResult(Settings &s) {
  return s.choice("ret_typ", {"indices", "value", "mask", "both"});
}

Results expandTop(Node &n) {
  auto [x, axis] = readAxis(n, /*flattensByDefault=*/false);
  if (!n.ok())
    return {};
  int64_t k = n.integer("k", 1);
  Size size = x.sizes()[axis], count = k < 1 ? size : k;
  if (!n.require(n.needAtMost(count, size),
                 "k is " + count.str() + ", but the axis has size " + size.str()))
    return {};
  bool ascends = n.flag("is_ascend", false);
  StringRef kind = topResult(n);
  if (kind == "mask") {
    Expr place = argsort(argsort(x, axis, !ascends), axis, false);
    return (place < place.filled(count)).cast(x.dtype()).reshape(n[0].sizes());
  }
  Expr top = argsort(x, axis, !ascends, count);
  Results results;
  if (kind != "indices")
    results.push_back(takeAlong(x, top, axis));
  if (kind != "value")
    results.push_back(top.cast(n.dtype("dtype").value_or(DType::F32)));
  return results;
}

Results expandArgExtreme(Node &n, ReduceKind kind, DType dtype) {
  auto [x, axis] = readAxis(n, /*flattensByDefault=*/true);
  if (!n.ok())
    return {};
  Expr found = argExtreme(x, axis, kind).cast(dtype);
  if (n.flag("keepdims", false))
    return n.has("axis") ? found : found.reshape(Shape(n[0].rank(), 1));
  Sizes shape = x.sizes();
  shape.erase(shape.begin() + axis);
  return n.reshapeResult(found, shape);
}

Results expandArgmaxChannel(Node &n) {
  if (!n.require(n[0].rank() >= 2, "the data needs at least 2 axes"))
    return {};
  return unstack(argExtreme(n[0], 1, ReduceKind::Max), 1, 0).cast(n[0].dtype());
}

} // namespace

void addOrderingOperators(OperatorTable &table) {
  table.add({"sort", "_npi_sort"}, {[](Node &n) { return expandSort(n, false); }});
  table.add({"argsort", "_npi_argsort"},
            {.expand = [](Node &n) { return expandSort(n, true); }, .constrain = unconstrained});
  table.add(
      {"topk", "_npx_topk"},
      {.expand = expandTop, .constrain = unconstrained, .countOutputs = [](Settings &s) -> int64_t {
         return topResult(s) == "both" ? 2 : 1;
       }});
  for (auto [name, kind] : {std::pair{"argmax", ReduceKind::Max}, {"argmin", ReduceKind::Min}}) {
    table.add({name}, {[kind](Node &n) { return expandArgExtreme(n, kind, n[0].dtype()); }});
    table.add({std::string("_npi_") + name},
              {.expand = [kind](Node &n) { return expandArgExtreme(n, kind, DType::I64); },
               .constrain = unconstrained});
  }
  table.add({"argmax_channel"}, {expandArgmaxChannel});
}

} // namespace ingot::mxnet
