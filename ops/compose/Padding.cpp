#include "ops/compose/Padding.h"

#include "ops/base/Intricacy.h"
#include "ops/compose/Quantity.h"

namespace ingot {

Expr cropForPadding(Expr x, Sizes &before, Sizes &after) {
  Sizes starts(x.rank(), 0), sizes = x.sizes();
  for (auto [start, size, first, last] : llvm::zip(starts, sizes, before, after)) {
    start = maxOf(first, 0) - first;
    size -= start + (maxOf(last, 0) - last);
    // A crop beyond the data eats into the other end's padding.
    Size lack = minOf(size, 0), isFirstPadded = clamp(first, 0, 1);
    size -= lack;
    first = maxOf(first, 0) + lack * isFirstPadded;
    last = maxOf(last, 0) + lack * (1 - isFirstPadded);
  }
  if (isShapeTooIntricate(sizes))
    return x.builder().fail(describeIntricacy());
  return x.slice(starts, sizes, Shape(x.rank(), 1));
}

/// Where each position of the padded axis reads.
static Expr findPaddedSources(ExprBuilder &b, Border border, const Size &size, const Size &before,
                              const Size &after) {
  Expr at = b.iota(before + size + after);
  at = at - at.filled(before);
  Quantity last(b, size - 1);
  if (border == Border::Edge || size == 1)
    return clamp(at, 0, last.like(at));
  if (border == Border::Wrap)
    return apply<ModOp>(at, (last + 1).like(at));
  return last.like(at) - apply<AbsOp>(apply<ModOp>(at, (2 * last).like(at)) - last.like(at));
}

/// A narrow border is a few slices, which leave the rest a plain copy.
static Expr padAxisWithItself(Expr x, Border border, int64_t axis, const Size &before,
                              const Size &after) {
  constexpr int64_t narrow = 8;
  Size size = x.sizes()[axis], last = size - 1;
  bool isNarrow = before.isFixed() && after.isFixed() && (before + after).constant() <= narrow;
  // By `Border`.
  auto pick = [&](const Sizes &choices) { return choices[llvm::to_underlying(border)]; };
  Sizes sources;
  for (int64_t i = before.constant(); isNarrow && i > 0; --i)
    sources.push_back(pick({i, 0, size - i}));
  for (int64_t i = 1; isNarrow && i <= after.constant(); ++i)
    sources.push_back(pick({last - i, last, i - 1}));
  auto isInside = [&](const Size &at) { return isAtMost(0, at) && isLess(at, size); };
  if (!isNarrow || !llvm::all_of(sources, isInside))
    return take(x, findPaddedSources(x.builder(), border, size, before, after), axis);
  SmallVector<Expr> parts;
  for (const Size &at : sources)
    parts.push_back(x.sliceAxis(axis, at, 1));
  parts.insert(parts.begin() + before.constant(), x);
  return x.builder().concat(parts, axis);
}

Expr padWithItself(Expr x, Border border, const Sizes &before, const Sizes &after) {
  ExprBuilder &b = x.builder();
  for (int64_t axis = 0; axis < x.rank() && !b.failed(); ++axis) {
    Size added = before[axis] + after[axis];
    b.requireAtMost(minOf(added, 1), x.sizes()[axis], "an empty axis has nothing to repeat");
    if (added.max() > 0 && !b.failed())
      x = padAxisWithItself(x, border, axis, before[axis], after[axis]);
  }
  return x;
}

} // namespace ingot
