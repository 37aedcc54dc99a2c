// Sorting and searching.

#include "compiler/frontend/torch/reader/Operators.h"

namespace ingot::torch {

namespace {

Results sortAlong(Node &n, Expr x, int64_t axis, bool descending,
                  const std::optional<Size> &count) {
  if (!n.ok() || x.count() == 0)
    return {x, x.filled(0)};
  Expr order = argsort(x.dtype() == DType::Bool ? x.cast(DType::U8) : x, axis, descending, count);
  return {takeAlong(x, order, axis), order};
}

Results expandSort(Node &n) {
  n.ignore({"stable"});
  Expr x = withAxis(n[0]);
  return sortAlong(n, x, n.axis("dim", x, -1), n.flag("descending"), std::nullopt);
}

Results expandTopk(Node &n) {
  n.ignore({"sorted"});
  Expr x = withAxis(n[0]);
  int64_t axis = n.axis("dim", x, -1);
  Size size = n.sizeOf(x, axis), count = n.size(1, 0, {0, size.max()});
  std::string misfit = "cannot take " + count.str() + " from an axis of size " + size.str();
  n.requireAtMost(0, count, misfit);
  n.requireAtMost(count, size, misfit);
  return sortAlong(n, x, axis, n.flag("largest", true), count);
}

/// Of two in the middle, the lower. NaN sorts last, and wins.
Results expandMedian(Node &n) {
  Expr x = n.has("dim") ? withAxis(n[0]) : n[0].reshape(n[0].count());
  int64_t axis = n.axis("dim", x);
  Size size = n.sizeOf(x, axis);
  Results sorted = sortAlong(n, x, axis, /*descending=*/false, std::nullopt);
  Expr hasNan = isNan(sorted[0].sliceAxis(axis, size - 1, 1));
  for (Expr &each : sorted) {
    each =
        select(hasNan, each.sliceAxis(axis, size - 1, 1), each.sliceAxis(axis, (size - 1) / 2, 1));
    each = n.flag("keepdim") ? each : unstack(each, axis, 0);
  }
  return sorted;
}

/// By bisection, in the last axis of `sorted`.
Expr searchSorted(Node &n, Key sortedKey, Key valuesKey) {
  n.ignore({"out_int32"});
  DType type = n.promote(sortedKey, valuesKey);
  Expr sorted = n[sortedKey].cast(type), values = n[valuesKey].cast(type);
  bool isRight = n.flag("right") || n.choice("side", {"left", "right"}) == "right";
  if (!n.hasRank(sorted, 1) ||
      (sorted.rank() > 1 && !n.hasRank(values, sorted.rank(), sorted.rank())))
    return values;
  Size length = sorted.sizes().back();
  Expr passed = n.b.constant(DType::I64, values.sizes(), 0);
  for (auto step = static_cast<int64_t>(llvm::bit_floor<uint64_t>(length.max())); step > 0;
       step /= 2) {
    Expr next = passed + static_cast<double>(step);
    Expr probe = sorted.rank() == 1 ? take(sorted, next - 1, 0)
                                    : takeAlong(sorted, next - 1, sorted.rank() - 1);
    passed = select((next <= next.filled(length)) & ~(isRight ? probe > values : probe >= values),
                    next, passed);
  }
  return passed;
}

} // namespace

void addOrderingOperators(OperatorTable &table) {
  table.add("sort", expandSort);
  table.add("argsort", [](Node &n) { return expandSort(n)[1]; });
  table.add("topk", expandTopk);
  table.add("median", expandMedian);
  table.add("searchsorted", [](Node &n) { return searchSorted(n, 0, 1); });
  table.add("bucketize", [](Node &n) { return searchSorted(n, 1, 0); });
}

} // namespace ingot::torch
