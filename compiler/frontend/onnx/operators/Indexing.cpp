// Operators that pick elements by position or by rank.

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

Results expandGather(Node &n) {
  int64_t axis = n.axis(0);
  if (!n.ok())
    return {};
  ArrayRef<int64_t> shape = n[0].shape();
  Expr indices = n.checkedIndices(n.indices(1), shape[axis]);
  // One known position is a view.
  if (std::optional<Tensor> only = indices.size() == 1 ? n.known(indices) : std::nullopt)
    return n[0]
        .sliceAxis(axis, only->integer(0), 1)
        .reshape(join({shape.take_front(axis), indices.shape(), shape.drop_front(axis + 1)}));
  return take(n[0], indices, axis);
}

Results expandGatherElements(Node &n) {
  Expr at = locateElements(n, n[0].shape(), n.indices(1), n.axis(0));
  return take(n[0].reshape(n[0].size()), at, 0);
}

Results expandGatherND(Node &n) {
  int64_t batchAxes = n.integer("batch_dims");
  Expr at = locateTuples(n, n[0].shape(), n.indices(1), batchAxes);
  if (!n.ok())
    return {};
  size_t picked = batchAxes + n[1].shape().back();
  return take(n[0].reshape(join(
                  {product(n[0].shape().take_front(picked)), n[0].shape().drop_front(picked)})),
              at, 0);
}

Results expandTopK(Node &n) {
  int64_t axis = n.axis(-1), count = n.constantInteger(1, n.integer("k"));
  if (!n.ok() || !n.require(count >= 0 && count <= n[0].shape()[axis],
                            "cannot take " + Twine(count) + " from an axis of size " +
                                Twine(n[0].shape()[axis])))
    return {};
  Expr order = argsort(n[0], axis, n.flag("largest", true), count);
  return {n[0].size() == 0 ? n[0].sliceAxis(axis, 0, count) : takeAlong(n[0], order, axis), order};
}

} // namespace

Expr locateElements(Node &n, ArrayRef<int64_t> shape, Expr indices, int64_t axis) {
  bool fits = indices.shape().size() == shape.size();
  for (int64_t i = 0; fits && i < indices.rank(); ++i)
    fits = i == axis || indices.shape()[i] <= shape[i];
  if (!n.require(fits, "indices of shape " + formatShape(indices.shape()) + " do not suit " +
                           formatShape(shape)))
    return indices;
  Integers strides = rowMajorStrides(shape);
  Expr at = n.checkedIndices(indices, shape[axis]) * static_cast<double>(strides[axis]);
  for (auto [i, size, stride] : llvm::enumerate(indices.shape(), strides))
    if (auto other = static_cast<int64_t>(i); other != axis)
      at = at + positions(n.b, size, other, indices.rank()) * static_cast<double>(stride);
  return at;
}

Expr locateTuples(Node &n, ArrayRef<int64_t> shape, Expr tuples, int64_t batchAxes) {
  ArrayRef<int64_t> given = tuples.shape();
  if (!n.require(batchAxes >= 0 && batchAxes < tuples.rank() &&
                     batchAxes + given.back() <= std::ssize(shape) &&
                     given.take_front(batchAxes) == shape.take_front(batchAxes),
                 "indices of shape " + formatShape(given) + " do not suit " + formatShape(shape)))
    return tuples;
  Shape batch(given.take_front(batchAxes));
  batch.resize(given.size() - 1, 1);
  Expr at = n.b.iota(batch).broadcast(given.drop_back());
  for (int64_t i = 0; i < given.back(); ++i) {
    int64_t size = shape[batchAxes + i];
    Expr index = n.checkedIndices(unstack(tuples, tuples.rank() - 1, i), size);
    at = at * static_cast<double>(size) + index;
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
