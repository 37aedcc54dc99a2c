#include "compiler/codegen/cpu/TiledProducts.h"

#include "compiler/codegen/cpu/RegisterTile.h"
#include "ops/Ops.h"

namespace ingot::cpu {
namespace {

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

/// Into how many parts to cut the sum of each window. With few windows and a long sum, two panels
/// and the windows would overflow the cache, and the partial sums are small.
int64_t chooseParts(const ConvGeometry &g, DType type) {
  constexpr int64_t fewestWindows = 16, mostWindows = 64, longSum = 2048, partLength = 1024;
  int64_t windows = product(ArrayRef(g.features).drop_back());
  int64_t depth = product(ArrayRef(g.filter).drop_back());
  // Partial sums of a narrow type would each be rounded.
  if (windows < fewestWindows || windows > mostWindows || depth < longSum || byteSizeOf(type) < 4)
    return 1;
  // A part of whole rows of taps finds its pixels with no division.
  return product(g.taps()) > 1 ? g.taps()[0] : std::gcd(depth, depth / partLength);
}

} // namespace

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
  int64_t rows = lhs.shape()[rank - 2], depth = lhs.shape().back();
  RegisterTile tile = RegisterTile::choose(rows, depth, columns, rhs.dtype(), target);
  // A single tile of rows is as fast as its weights arrive, and a core fetches several streams
  // faster than one. So each of its registers gets a panel of its own.
  bool isStreamed = rows <= tile.rows && byteSizeOf(rhs.value().getType()) > target.cacheBytes;
  int64_t width =
      isStreamed ? std::min(tile.columns, cacheLineBytes / byteSizeOf(rhs.dtype())) : tile.columns;
  if (packsRhs)
    rhs = packPanels(rhs, width)
              .moveAxis(rank - 2, rank - 1)
              .reshape(join({rhs.shape().drop_back(), roundUp(columns, width)}))
              .sliceAxis(rank - 1, 0, columns);
  Expr result = matmul(lhs, rhs);
  if (!result.builder().failed())
    tile.attachTo(result.value().getDefiningOp());
  return result;
}

Expr tiledLongMatmul(Expr lhs, Expr rhs, const Target &target) {
  constexpr int64_t fewestRows = 32, mostRows = 512, longSum = 2048, partLength = 768;
  int64_t rows = lhs.shape()[0], depth = lhs.shape()[1], columns = rhs.shape()[1];
  auto multiply = [&](Expr left, Expr right) {
    return tiledMatmul(left, right, /*packsRhs=*/true, target);
  };
  // Partial sums of a narrow type would each be rounded.
  if (rows < fewestRows || rows > mostRows || depth < longSum || byteSizeOf(lhs.dtype()) < 4)
    return multiply(lhs, rhs);
  int64_t parts = std::gcd(depth, depth / partLength);
  return multiplyInParts(lhs.reshape({1, rows, depth}), rhs.reshape({1, depth, columns}), parts,
                         multiply)
      .reshape({rows, columns});
}

Expr tiledConv(Expr image, Expr filter, const ConvGeometry &g, const Target &target) {
  Expr windows = unfold(inMemory(padImage(image, g)), g);
  auto multiply = [&](Expr lhs, Expr rhs) {
    return tiledMatmul(lhs, rhs, /*packsRhs=*/true, target);
  };
  int64_t parts = chooseParts(g, image.dtype());
  return mergeGroups(multiplyInParts(windows, splitGroups(filter, g), parts, multiply), g.features);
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

Expr tiledConvTranspose(Expr features, Expr filter, const ConvGeometry &g, const Target &target) {
  Expr rows = splitGroups(inMemory(features), g);
  Expr products =
      tiledMatmul(rows, splitGroups(filter, g).transpose({0, 2, 1}), /*packsRhs=*/true, target);
  return fold(inMemory(products), g);
}

/// The sum runs over every window of the batch. It is cut into chunks that stay in the cache,
/// whose results are added afterwards.
Expr tiledConvFilter(Expr image, Expr features, const ConvGeometry &g, const Target &target) {
  constexpr int64_t longestChunk = 1024;
  Expr windows = unfold(inMemory(padImage(image, g)), g);
  int64_t chunk = chooseChunk(g, longestChunk), chunks = windows.shape()[1] / chunk;
  Expr lhs = windows.reshape({g.groups, chunks, chunk, windows.shape()[2]}).transpose({0, 1, 3, 2});
  Expr rhs = splitGroups(features, g).reshape({g.groups, chunks, chunk, g.featuresPerGroup()});
  Expr parts = tiledMatmul(lhs, rhs, /*packsRhs=*/true, target);
  Expr total = chunks == 1 ? parts : parts.sum(1);
  return mergeGroups(total.reshape({g.groups, windows.shape()[2], g.featuresPerGroup()}), g.filter);
}

} // namespace ingot::cpu
