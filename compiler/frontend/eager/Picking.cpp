#include "compiler/frontend/eager/Picking.h"

namespace ingot {

/// What `indices` pick on `axis` as a slice, if they follow from sizes and are evenly spaced; else
/// null. What it needs of the sizes is checked before a run, which then checks no index.
static Expr takeAsSlice(EagerNode &n, Expr table, Expr indices, int64_t axis) {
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

Expr takeChecked(EagerNode &n, Expr table, Expr at) {
  Expr slice = takeAsSlice(n, table, at, 0);
  return slice ? slice : take(table, at, 0);
}

Expr pickSlices(EagerNode &n, Expr table, Expr indices, int64_t axis) {
  if (!n.ok())
    return table;
  if (Expr slice = takeAsSlice(n, table, indices, axis))
    return slice;
  Sizes shape = table.sizes();
  indices = n.checkedIndices(indices, shape[axis]);
  // One known position is a view.
  if (std::optional<Tensor> only = indices.count() == 1 ? n.known(indices) : std::nullopt)
    return table.sliceAxis(axis, only->integer(0), 1)
        .reshape(Sizes::join({shape.takeFront(axis), indices.sizes(), shape.dropFront(axis + 1)}));
  return take(table, indices, axis);
}

std::string describeMisfit(Expr indices, const Sizes &shape) {
  return "indices of shape " + indices.sizes().str() + " do not suit " + shape.str();
}

Expr locateElements(EagerNode &n, const Sizes &shape, Expr indices, int64_t axis) {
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

SmallVector<Value, 0> split(EagerNode &n, Expr x, int64_t axis, const Sizes &sizes) {
  SmallVector<Value, 0> parts;
  Size start, whole = x.sizes()[axis];
  StringRef misfit = "the parts are longer than the axis";
  for (const Size &size : sizes)
    if (n.requireAtMost(0, size, misfit) && n.requireAtMost(start + size, whole, misfit) &&
        n.require(!isTooIntricate(start), describeIntricacy()))
      parts.push_back(x.sliceAxis(axis, std::exchange(start, start + size), size));
  n.requireEqual(start, whole, "the parts are shorter than the axis");
  return parts;
}

} // namespace ingot
