// Operators that pick elements by position or by rank.

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

/// What `indices` pick on `axis` as a slice, if they follow from sizes and are evenly spaced; else
/// null. What it needs of the sizes is checked before a run, which then checks no index.
Expr takeAsSlice(Node &n, Expr table, Expr indices, int64_t axis) {
  if (!n.ok() || n.isConditional())
    return {};
  Sizes shape = table.sizes();
  Size size = table.sizes()[axis], count = indices.count();
  std::optional<Progression> picked = n.knownProgression(indices);
  if (auto only = count == 1 && !size.isFixed() ? n.knownSizes(indices) : std::nullopt)
    picked = {only->front(), 1};
  if (!picked || (picked->step == 0 && count.min() == 0))
    return {};
  Size span = maxOf(count - 1, 0) * picked->step;
  // Several that cross 0 would lie at both ends.
  if (count != 1 && (picked->first + minOf(span, 0)).min() < 0)
    return {};
  Size first = wrapPosition(picked->first, size);
  std::string misfit = "an index is outside an axis of size " + size.str();
  if (count.min() > 0 && (!n.requireAtMost(0, first, misfit) ||
                          !n.requireAtMost(first + maxOf(span, 0) + 1, size, misfit)))
    return table;
  Sizes spread = shape;
  spread[axis] = count;
  Expr slice = picked->step != 0 ? table.sliceAxis(axis, first, count, picked->step)
                                 : table.sliceAxis(axis, first, 1).broadcast(spread);
  return slice.reshape(
      Sizes::join({shape.takeFront(axis), indices.sizes(), shape.dropFront(axis + 1)}));
}

/// `at` is known to be in range.
Expr takeChecked(Node &n, Expr table, Expr at) {
  Expr slice = takeAsSlice(n, table, at, 0);
  return slice ? slice : take(table, at, 0);
}

Results expandGather(Node &n) {
  int64_t axis = n.axis(0);
  Expr indices = n.indices(1);
  if (!n.ok())
    return {};
  if (Expr slice = takeAsSlice(n, n[0], indices, axis))
    return slice;
  Sizes shape = n[0].sizes();
  indices = n.checkedIndices(indices, shape[axis]);
  // One known position is a view.
  if (std::optional<Tensor> only = indices.count() == 1 ? n.known(indices) : std::nullopt)
    return n[0]
        .sliceAxis(axis, only->integer(0), 1)
        .reshape(Sizes::join({shape.takeFront(axis), indices.sizes(), shape.dropFront(axis + 1)}));
  return take(n[0], indices, axis);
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

static std::string describeMisfit(Expr indices, const Sizes &shape) {
  return "indices of shape " + indices.sizes().str() + " do not suit " + shape.str();
}

Expr locateElements(Node &n, const Sizes &shape, Expr indices, int64_t axis) {
  Sizes given = indices.sizes();
  n.require(given.size() == shape.size(), describeMisfit(indices, shape));
  for (int64_t i = 0; n.ok() && i < indices.rank(); ++i)
    if (i != axis)
      n.requireAtMost(given[i], shape[i], describeMisfit(indices, shape));
  if (!n.ok())
    return indices;
  auto stretch = [&](Expr x, int64_t along) {
    return x * x.filled(shape.dropFront(along + 1).product());
  };
  Expr at = stretch(n.checkedIndices(indices, shape[axis]), axis);
  for (int64_t other = 0; other < indices.rank(); ++other)
    if (other != axis)
      at = at + stretch(positions(n.b, given[other], other, indices.rank()), other);
  return at;
}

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
