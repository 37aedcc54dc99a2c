#include "compiler/frontend/torch/operators/Subscripts.h"

namespace ingot::torch {

Subscripts::Subscripts(Node &n, Expr x, ArrayRef<Expr> indices) : table(x), at(x) {
  Axes axes;
  SmallVector<Expr> places;
  int64_t axis = 0;
  for (Expr index : indices) {
    bool isMask = index && (index.dtype() == DType::Bool || index.dtype() == DType::U8);
    int64_t count = isMask ? index.rank() : 1;
    if (!n.require(axis + count <= x.rank() && count > 0 && (!index || !isFloat(index.dtype())),
                   "its indices do not suit a tensor of shape " + x.sizes().str()))
      return;
    if (index)
      axes.append(sequence(axis, axis + count));
    if (Sizes covered = x.sizes().slice(axis, count); isMask)
      places.append(unravel(n.findTrue(index.cast(DType::Bool).broadcast(covered)), covered));
    else if (index)
      places.push_back(n.checkedIndices(index.cast(DType::I64), covered[0]));
    axis += count;
  }
  if (!n.require(!axes.empty(), "it has no index"))
    return;

  at = places[0];
  for (auto [other, place] : llvm::drop_begin(llvm::zip(axes, places)))
    at = at * at.filled(x.sizes()[other]) + place;
  // What indices that are apart pick comes first.
  auto count = std::ssize(axes);
  int64_t first = axes.back() - axes.front() + 1 == count ? axes.front() : 0;
  order = sequence(0, x.rank());
  llvm::erase_if(order, [&](int64_t each) { return llvm::is_contained(axes, each); });
  order.insert(order.begin() + first, axes.begin(), axes.end());
  arranged = permute(x.sizes(), order);
  table = groupAxes(x.transpose(order), first, first + count);
  shape = Sizes::join({arranged.takeFront(first), at.sizes(), arranged.dropFront(first + count)});
}

} // namespace ingot::torch
