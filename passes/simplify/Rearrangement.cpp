#include "passes/simplify/Rearrangement.h"

#include "ops/dialect/Ops.h"

namespace ingot {

std::optional<Rearrangement> Rearrangement::of(Value value) {
  auto transpose = skipReshapes(value).getDefiningOp<TransposeOp>();
  if (!transpose || transpose.getResult() == value || countOf(value).min() == 0)
    return std::nullopt;
  Rearrangement found{transpose.getInput()};
  Sizes left = sizesOf(found.source), cuts;
  Axes owners;
  ArrayRef<int64_t> order = transpose.getOrder();
  for (Size wanted : sizesOf(value)) {
    Axes &own = found.axes.emplace_back();
    while (wanted != 1) {
      order = order.drop_while([&](int64_t axis) { return left[axis] == 1; });
      if (order.empty())
        return std::nullopt;
      Size &rest = left[order[0]], cut = rest.isMultipleOf(wanted) ? wanted : rest;
      if (!wanted.isMultipleOf(cut))
        return std::nullopt;
      own.push_back(std::ssize(cuts));
      cuts.push_back(cut);
      owners.push_back(order[0]);
      rest = rest.divideTerms(cut).first;
      wanted = wanted.divideTerms(cut).first;
    }
  }
  Axes stored = sequence(0, std::ssize(cuts));
  llvm::stable_sort(stored, [&](int64_t x, int64_t y) { return owners[x] < owners[y]; });
  if (stored.empty() || stored.back() == std::ssize(stored) - 1)
    return std::nullopt;
  found.pieces = permute(cuts, stored);
  for (Axes &own : found.axes)
    own = permute(invert(stored), own);
  return found;
}

static Axes flatten(ArrayRef<Axes> lists) {
  Axes all;
  for (const Axes &list : lists)
    all.append(list);
  return all;
}

/// `x` has an axis for each piece.
static Expr joinPieces(Expr x, ArrayRef<Axes> axes) {
  auto sizeOf = [&](const Axes &own) { return Sizes(permute(x.sizes(), own)).product(); };
  return x.transpose(flatten(axes)).reshape(llvm::map_to_vector(axes, sizeOf));
}

Expr Rearrangement::restore(Expr x) const { return joinPieces(x, axes); }

Expr Rearrangement::inPieces(ExprBuilder &b, Value operand) const {
  if (std::optional<Rearrangement> other = of(operand))
    return other->pieces == pieces && other->axes == axes ? other->inPieces(b) : Expr();
  if (auto constant = operand.getDefiningOp<ConstantOp>())
    return b.createAs<ConstantOp>(dtypeOf(operand), pieces, constant.getValue());
  auto stretched = operand.getDefiningOp<BroadcastOp>();
  if (!stretched)
    return {};
  Expr small = b(stretched.getInput());
  Sizes cuts;
  for (auto [size, own] : llvm::zip(small.sizes(), axes))
    cuts.append(size == 1 ? Sizes(own.size(), 1) : Sizes(permute(pieces, own)));
  return small.reshape(cuts).transpose(invert(flatten(axes))).broadcast(pieces);
}

bool Rearrangement::joinsChannelsAndPixels() const {
  const Axes &last = axes.back();
  // A shuffle of channels joins two inner pieces, and leaves the pixels an axis of their own.
  return last.size() > 1 && last[0] == std::ssize(pieces) - 1 &&
         llvm::all_of(llvm::drop_begin(axes), [&](const Axes &own) {
           return &own == &last || own.empty() || own[0] > last.back();
         });
}

Expr Rearrangement::asTranspose(ExprBuilder &b) const {
  // An axis of size 1 goes with the one before it.
  Axes places;
  for (const Axes &own : axes)
    places.push_back(own.empty() ? (places.empty() ? -1 : places.back()) : *llvm::max_element(own));
  Axes order = sequence(0, std::ssize(axes));
  llvm::stable_sort(order, [&](int64_t x, int64_t y) { return places[x] < places[y]; });
  const Axes &innermost = axes[llvm::max_element(places) - places.begin()];
  if (*llvm::min_element(innermost) != std::ssize(pieces) - std::ssize(innermost) ||
      llvm::is_sorted(order))
    return {};
  return joinPieces(inPieces(b), permute(axes, order)).transpose(invert(order));
}

} // namespace ingot
