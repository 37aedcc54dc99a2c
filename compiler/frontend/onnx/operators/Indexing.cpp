// Operators that pick elements by position or by rank.

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

Results expandGather(Node &n) {
  int64_t axis = n.axis(0);
  Expr indices = n.indices(1);
  return pickSlices(n, n[0], indices, axis);
}

Results expandGatherElements(Node &n) {
  Expr at = locateElements(n, n[0].sizes(), n.indices(1), n.axis(0));
  return takeChecked(n, n[0].reshape(n[0].count()), at);
}

Results expandGatherND(Node &n) {
  int64_t batchAxes = n.integer("batch_dims");
  Expr at = locateTuples(n, n[0].sizes(), n.indices(1), batchAxes);
  if (!n.ok())
    return {};
  Sizes shape = n[0].sizes();
  size_t picked = batchAxes + n[1].sizes().back().constant();
  Sizes rows = Sizes::join({shape.takeFront(picked).product(), shape.dropFront(picked)});
  return takeChecked(n, n[0].reshape(rows), at);
}

Results expandTopK(Node &n) {
  int64_t axis = n.axis(-1);
  if (!n.ok())
    return {};
  Size size = n[0].sizes()[axis], count = n.inputSize(1, n.integer("k"), {0, size.max()});
  std::string misfit = "cannot take " + count.str() + " from an axis of size " + size.str();
  if (!n.requireAtMost(0, count, misfit) || !n.requireAtMost(count, size, misfit))
    return {};
  Expr order = argsort(n[0], axis, n.flag("largest", true), count);
  return {n[0].count() == 0 ? n[0].sliceAxis(axis, 0, count) : takeAlong(n[0], order, axis), order};
}

} // namespace

Expr locateTuples(Node &n, const Sizes &shape, Expr tuples, int64_t batchAxes) {
  Sizes given = tuples.sizes();
  int64_t length = given.empty() ? 0 : n.fixed(given.back(), "the length of a tuple of indices");
  if (!n.require(
          batchAxes >= 0 && batchAxes < tuples.rank() && batchAxes + length <= std::ssize(shape) &&
              std::ranges::equal(given.takeFront(batchAxes), shape.takeFront(batchAxes), mayEqual),
          describeMisfit(tuples, shape)))
    return tuples;
  Sizes batch = shape.takeFront(batchAxes);
  given = Sizes::join({batch, given.dropFront(batchAxes)});
  tuples = tuples.conform(given);
  batch.resize(given.size() - 1, 1);
  Expr at = n.b.iota(batch).broadcast(given.dropBack());
  for (int64_t i = 0; i < length; ++i) {
    const Size &size = shape[batchAxes + i];
    Expr index = n.checkedIndices(unstack(tuples, tuples.rank() - 1, i), size);
    at = i == 0 && batchAxes == 0 ? index : at * at.filled(size) + index;
  }
  return at;
}

void addIndexingOperators(OperatorTable &table) {
  table.add("Gather", expandGather);
  table.add("GatherElements", expandGatherElements);
  table.add("GatherND", expandGatherND);
  table.add("TopK", expandTopK);
}

} // namespace ingot::onnx
