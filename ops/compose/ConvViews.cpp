#include "ops/compose/ConvViews.h"

#include "ops/dialect/Ops.h"

namespace ingot {

Expr inMemory(Expr x) { return x.builder().create<InMemoryOp>(x); }

/// One entry for each axis of an image: `spatial`, with `other` for the batch and the channels.
static Integers onImageAxes(ArrayRef<int64_t> spatial, int64_t other) {
  return join({other, spatial, other});
}

/// How far each window reaches, its gaps included.
static Integers spansOf(const ConvGeometry &g) {
  Integers spans;
  for (auto [taps, dilation] : llvm::zip(g.taps(), g.dilations))
    spans.push_back((taps - 1) * dilation + 1);
  return spans;
}

ConvGeometry asPlanar(ConvGeometry g) {
  if (g.spatialRank() != 1)
    return g;
  for (Sizes *sizes : {&g.image, &g.features})
    sizes->insert(sizes->begin() + 1, 1);
  for (Integers *list : {&g.strides, &g.dilations, &g.filter})
    list->insert(list->begin(), 1);
  for (Integers *list : {&g.padBefore, &g.padAfter})
    list->insert(list->begin(), 0);
  return g;
}

Expr padImage(Expr image, const ConvGeometry &g) {
  return image.pad(onImageAxes(g.padBefore, 0), onImageAxes(g.padAfter, 0),
                   static_cast<double>(g.zeroPoint));
}

Expr unfold(Expr padded, const ConvGeometry &g) {
  auto rank = static_cast<int64_t>(g.spatialRank());
  Expr windows = padded.windows(onImageAxes(spansOf(g), 1), onImageAxes(g.strides, 1));
  for (int64_t axis = 0; axis < rank; ++axis)
    windows = windows.sliceAxis(rank + 3 + axis, 0, g.taps()[axis], g.dilations[axis]);
  Size count = g.windowCount();
  int64_t taps = product(g.taps());
  return windows.reshape({count, g.groups, g.channelsPerGroup(), taps})
      .transpose({1, 0, 3, 2})
      .reshape({g.groups, count, taps * g.channelsPerGroup()});
}

Expr fold(Expr unfolded, const ConvGeometry &g) {
  ExprBuilder &b = unfolded.builder();
  auto rank = static_cast<int64_t>(g.spatialRank());
  Size count = g.windowCount();
  Expr windows =
      unfolded.reshape({g.groups, count, product(g.taps()), g.channelsPerGroup()})
          .transpose({1, 0, 3, 2})
          .reshape(Sizes::join({g.features.dropBack(), g.image.back(), onImageAxes(g.taps(), 1)}));
  if (b.failed())
    return windows;
  Integers none(windows.rank(), 0), gaps = none;
  Sizes padded = g.image;
  for (int64_t axis = 0; axis < rank; ++axis) {
    gaps[rank + 3 + axis] = g.dilations[axis] - 1;
    padded[axis + 1] += g.padBefore[axis] + g.padAfter[axis];
  }
  if (gaps != none)
    windows = b.create<PadOp>(windows, none, none, gaps, llvm::APFloat(0.0));
  return b.createAs<OverlapAddOp>(unfolded.dtype(), padded, windows, onImageAxes(g.strides, 1))
      .slice(onImageAxes(g.padBefore, 0), g.image, Shape(rank + 2, 1));
}

Expr splitGroups(Expr x, const ConvGeometry &g) {
  return x.reshape({x.sizes().dropBack().product(), g.groups, g.featuresPerGroup()})
      .transpose({1, 0, 2});
}

Expr mergeGroups(Expr x, const Sizes &shape) { return x.transpose({1, 0, 2}).reshape(shape); }

Expr multiplyInParts(Expr lhs, Expr rhs, int64_t parts, function_ref<Expr(Expr, Expr)> multiply) {
  if (parts == 1)
    return multiply(lhs, rhs);
  Size batch = lhs.sizes()[0], rows = lhs.sizes()[1], columns = rhs.sizes()[2];
  Size depth = rhs.sizes()[1] / parts;
  Expr left = lhs.reshape({batch, rows, parts, depth}).moveAxis(2, 1);
  Expr right = rhs.reshape({batch, parts, depth, columns});
  return multiply(left, right).sum(1).reshape({batch, rows, columns});
}

std::optional<ConvGeometry> asForwardConv(const ConvGeometry &g) {
  ConvGeometry forward = g;
  std::swap(forward.image, forward.features);
  forward.filter = join({g.taps(), g.featuresPerGroup(), g.channelCount()});
  for (auto [axis, span] : llvm::enumerate(spansOf(g))) {
    forward.padBefore[axis] = span - 1 - g.padBefore[axis];
    forward.padAfter[axis] = span - 1 - g.padAfter[axis];
    if (g.strides[axis] != 1 || forward.padBefore[axis] < 0 || forward.padAfter[axis] < 0 ||
        g.imageSize()[axis].min() < 1)
      return std::nullopt;
  }
  return forward;
}

Expr mirrorFilter(Expr filter, const ConvGeometry &g) {
  int64_t taps = product(g.taps());
  return filter.reshape({taps, g.channelsPerGroup(), g.groups, g.featuresPerGroup()})
      .sliceAxis(0, taps - 1, taps, -1)
      .transpose({0, 3, 2, 1})
      .reshape(join({g.taps(), g.featuresPerGroup(), g.channelCount()}));
}

} // namespace ingot
