#include "ops/compose/Pooling.h"

#include "ops/compose/Idioms.h"

#include <cmath>

namespace ingot {

Pooling::Pooling(size_t spatialRank)
    : taps(spatialRank, 1), strides(taps), dilations(taps), padBefore(spatialRank, 0),
      padAfter(padBefore), overhang(padBefore) {}

void Pooling::roundCountsUp(const Sizes &size) {
  for (size_t axis = 0; axis < size.size(); ++axis) {
    Size end = padBefore[axis] + size[axis];
    Size room = end + padAfter[axis] - dilations[axis] * (taps[axis] - 1) - 1,
         lastStart = roundUp(room, strides[axis]);
    // A last window that would begin in the padding is left out.
    overhang[axis] = lastStart - (1 - clamp(end - lastStart, 0, 1)) * strides[axis] - room;
  }
}

Expr Pooling::windows(Expr image, double paddingFill, double overhangFill) const {
  Expr x = image.pad(Sizes::join({0, padBefore, 0}), Sizes::join({0, padAfter, 0}), paddingFill);
  if (x.builder().failed())
    return x;
  int64_t rank = x.rank();
  Integers none(rank, 0), ones(rank, 1), spans = ones;
  Sizes kept = x.sizes(), extra = none;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    spans[axis + 1] = dilations[axis] * (taps[axis] - 1) + 1;
    kept[axis + 1] += minOf(overhang[axis], 0);
    extra[axis + 1] = maxOf(overhang[axis], 0);
  }
  x = x.slice(none, kept, ones)
          .pad(none, extra, overhangFill)
          .windows(spans, join({1, strides, 1}));
  return x.slice(join({none, none}), Sizes::join({x.sizes().takeFront(rank), 1, taps, 1}),
                 join({ones, 1, dilations, 1}));
}

Expr Pooling::reduce(Expr windows, ReduceKind kind) const {
  int64_t rank = std::ssize(taps) + 2;
  return windows.builder()
      .create<ReduceOp>(kind, windows, sequence(rank, 2 * rank), /*first_wins=*/true)
      .reshape(windows.sizes().takeFront(rank));
}

Expr Pooling::findFirst(Expr values, Expr largest, Expr numbers) const {
  auto beyond = static_cast<double>(numbers.count().max());
  Expr all = windows(numbers, beyond, beyond);
  Expr wins =
      equal(values, largest.reshape(Sizes::join({largest.sizes(), Shape(numbers.rank(), 1)})));
  return reduce(select(wins | isNan(values), all, beyond), ReduceKind::Min);
}

Expr Pooling::average(Expr image, bool countsPadding) const {
  auto isNone = [](const Sizes &widths) {
    return llvm::all_of(widths.max(), [](int64_t width) { return width <= 0; });
  };
  Expr total = sum(image.widened());
  if (total.builder().failed())
    return total;
  if (isNone(overhang) && (countsPadding || isNone(Sizes::join({padBefore, padAfter}))))
    return (total / static_cast<double>(product(taps))).cast(image.dtype());
  Expr ones = total.builder().constant(total.dtype(),
                                       Sizes::join({1, image.sizes().slice(1, taps.size()), 1}), 1);
  return (total / reduce(windows(ones, countsPadding, 0), ReduceKind::Sum)).cast(image.dtype());
}

Expr Pooling::norm(Expr image, double p) const {
  if (p == 1)
    return sum(apply<AbsOp>(image));
  Expr total = sum(apply<PowOp>(apply<AbsOp>(image.widened()), p));
  return apply<PowOp>(total, 1 / p).cast(image.dtype());
}

double leastOf(DType type) {
  if (isFloat(type))
    return -HUGE_VAL;
  return isUnsigned(type) ? 0 : -std::ldexp(1, static_cast<int>(8 * byteSizeOf(type) - 1));
}

} // namespace ingot
