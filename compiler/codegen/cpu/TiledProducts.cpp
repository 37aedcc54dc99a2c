#include "compiler/codegen/cpu/TiledProducts.h"

#include "compiler/codegen/cpu/RegisterTile.h"
#include "ops/Ops.h"

namespace ingot::cpu {
namespace {

Shape join(std::initializer_list<ArrayRef<int64_t>> parts) {
  Shape all;
  for (ArrayRef<int64_t> part : parts)
    llvm::append_range(all, part);
  return all;
}

/// One entry for each axis of an image: `spatial`, with `other` for the batch and the channels.
Shape onImageAxes(ArrayRef<int64_t> spatial, int64_t other) {
  return join({other, spatial, other});
}

/// How far each window reaches, its gaps included.
Shape spansOf(const ConvGeometry &g) {
  Shape spans;
  for (auto [taps, dilation] : llvm::zip(g.taps(), g.dilations))
    spans.push_back((taps - 1) * dilation + 1);
  return spans;
}

/// The windows of `image` as the view [groups, windows, taps * channels of a group].
Expr unfold(Expr image, const ConvGeometry &g) {
  auto rank = static_cast<int64_t>(g.spatialRank());
  Expr padded = inMemory(image.pad(onImageAxes(g.padBefore, 0), onImageAxes(g.padAfter, 0)));
  Expr windows = padded.windows(onImageAxes(spansOf(g), 1), onImageAxes(g.strides, 1));
  for (int64_t axis = 0; axis < rank; ++axis)
    windows = windows.sliceAxis(rank + 3 + axis, 0, g.taps()[axis], g.dilations[axis]);
  int64_t count = product(ArrayRef(g.features).drop_back()), taps = product(g.taps());
  return windows.reshape({count, g.groups, g.channelsPerGroup(), taps})
      .transpose({1, 0, 3, 2})
      .reshape({g.groups, count, taps * g.channelsPerGroup()});
}

/// A filter or features as [groups, all leading axes, features of a group].
Expr splitGroups(Expr x, const ConvGeometry &g) {
  return x.reshape({product(x.shape().drop_back()), g.groups, g.featuresPerGroup()})
      .transpose({1, 0, 2});
}

Expr mergeGroups(Expr x, ArrayRef<int64_t> shape) { return x.transpose({1, 0, 2}).reshape(shape); }

/// A number of whole rows or images of `g.features` that is near `limit` windows.
int64_t chooseChunk(const ConvGeometry &g, int64_t limit) {
  int64_t chunk = 1;
  for (int64_t size : llvm::reverse(ArrayRef(g.features).drop_back())) {
    int64_t part = std::clamp<int64_t>(limit / chunk, 1, size);
    while (size % part != 0)
      --part;
    chunk *= part;
    if (part < size)
      break;
  }
  return chunk;
}

} // namespace

Expr inMemory(Expr x) { return x.builder().create<InMemoryOp>(x); }

Expr packPanels(Expr matrices, int64_t width) {
  int64_t columns = matrices.shape().back(), panels = ceilDiv(columns, width),
          rank = matrices.rank();
  Shape none(rank, 0), after = none;
  after.back() = panels * width - columns;
  return inMemory(matrices.pad(none, after)
                      .reshape(join({matrices.shape().drop_back(), panels, width}))
                      .moveAxis(rank - 1, rank - 2));
}

Expr tiledMatmul(Expr lhs, Expr rhs, bool packsRhs, const Target &target) {
  int64_t rank = rhs.rank(), columns = rhs.shape().back();
  RegisterTile tile = RegisterTile::choose(lhs.shape()[rank - 2], columns, rhs.dtype(), target);
  if (packsRhs)
    rhs = packPanels(rhs, tile.columns)
              .moveAxis(rank - 2, rank - 1)
              .reshape(join({rhs.shape().drop_back(), roundUp(columns, tile.columns)}))
              .sliceAxis(rank - 1, 0, columns);
  Expr result = matmul(lhs, rhs);
  if (!result.builder().failed())
    tile.attachTo(result.value().getDefiningOp());
  return result;
}

Expr tiledConv(Expr image, Expr filter, const ConvGeometry &g, const Target &target) {
  Expr windows = unfold(image, g);
  return mergeGroups(tiledMatmul(windows, splitGroups(filter, g), /*packsRhs=*/true, target),
                     g.features);
}

Expr depthwiseConv(Expr image, Expr filter, const ConvGeometry &g, const Target &target) {
  // A row of taps is written out for each pixel, and each block at a border has its own code.
  constexpr int64_t mostTaps = 7, mostPixels = 8;
  Expr stored = inMemory(image), result = conv(stored, inMemory(filter), g);
  if (g.spatialRank() == 2 && g.taps()[1] <= mostTaps &&
      std::max(g.padBefore[1], g.padAfter[1]) <= mostPixels) {
    int64_t width = g.featureSize()[1], pixels = ceilDiv(width, ceilDiv(width, mostPixels));
    RegisterTile{pixels, target.lanes(image.dtype())}.attachTo(result.value().getDefiningOp());
  }
  return result;
}

/// Multiplies first, and then adds each window's contribution where it came from. Unlike a
/// convolution of features spread apart by zeros, that does no needless product.
Expr tiledConvTranspose(Expr features, Expr filter, const ConvGeometry &g, const Target &target) {
  ExprBuilder &b = features.builder();
  auto rank = static_cast<int64_t>(g.spatialRank());
  Expr rows = splitGroups(inMemory(features), g);
  Expr products =
      tiledMatmul(rows, splitGroups(filter, g).transpose({0, 2, 1}), /*packsRhs=*/true, target);

  int64_t count = rows.shape()[1];
  Expr windows = inMemory(products)
                     .reshape({g.groups, count, product(g.taps()), g.channelsPerGroup()})
                     .transpose({1, 0, 3, 2})
                     .reshape(join({ArrayRef(g.features).drop_back(), g.image.back(),
                                    onImageAxes(g.taps(), 1)}));
  Shape none(windows.rank(), 0), gaps = none, padded = g.image;
  for (int64_t axis = 0; axis < rank; ++axis) {
    gaps[rank + 3 + axis] = g.dilations[axis] - 1;
    padded[axis + 1] += g.padBefore[axis] + g.padAfter[axis];
  }
  if (gaps != none)
    windows = b.create<PadOp>(windows, none, none, gaps, llvm::APFloat(0.0));
  return b.createAs<OverlapAddOp>(features.dtype(), padded, windows, onImageAxes(g.strides, 1))
      .slice(onImageAxes(g.padBefore, 0), g.image, Shape(rank + 2, 1));
}

/// The sum runs over every window of the batch. It is cut into chunks that stay in the cache,
/// whose results are added afterwards.
Expr tiledConvFilter(Expr image, Expr features, const ConvGeometry &g, const Target &target) {
  constexpr int64_t longestChunk = 1024;
  Expr windows = unfold(image, g);
  int64_t chunk = chooseChunk(g, longestChunk), chunks = windows.shape()[1] / chunk;
  Expr lhs = windows.reshape({g.groups, chunks, chunk, windows.shape()[2]}).transpose({0, 1, 3, 2});
  Expr rhs = splitGroups(features, g).reshape({g.groups, chunks, chunk, g.featuresPerGroup()});
  Expr parts = tiledMatmul(lhs, rhs, /*packsRhs=*/true, target);
  Expr total = chunks == 1 ? parts : parts.sum(1);
  return mergeGroups(total.reshape({g.groups, windows.shape()[2], g.featuresPerGroup()}), g.filter);
}

std::optional<ConvGeometry> asForwardConv(const ConvGeometry &g) {
  ConvGeometry forward = g;
  std::swap(forward.image, forward.features);
  forward.filter = join({g.taps(), g.featuresPerGroup(), g.image.back()});
  for (auto [axis, span] : llvm::enumerate(spansOf(g))) {
    forward.padBefore[axis] = span - 1 - g.padBefore[axis];
    forward.padAfter[axis] = span - 1 - g.padAfter[axis];
    if (g.strides[axis] != 1 || forward.padBefore[axis] < 0 || forward.padAfter[axis] < 0)
      return std::nullopt;
  }
  return forward;
}

Expr mirrorFilter(Expr filter, const ConvGeometry &g) {
  int64_t taps = product(g.taps());
  return filter.reshape({taps, g.channelsPerGroup(), g.groups, g.featuresPerGroup()})
      .sliceAxis(0, taps - 1, taps, -1)
      .transpose({0, 3, 2, 1})
      .reshape(join({g.taps(), g.featuresPerGroup(), g.image.back()}));
}

} // namespace ingot::cpu
