#include "passes/select/cpu/TiledProducts.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Questions.h"
#include "passes/select/cpu/Packing.h"

namespace ingot::cpu {
namespace {

/// A number of whole rows or images of `g.features` that is near `limit` windows.
Size chooseChunk(const ConvGeometry &g, int64_t limit) {
  // Nothing is known to divide a size that varies.
  if (!g.featureSize().isFixed())
    return g.featureSize().product();
  int64_t chunk = 1;
  for (int64_t size :
       llvm::reverse(join({g.features[0].fixed().value_or(1), g.featureSize().shape()}))) {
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

Expr packPanels(Expr matrices, int64_t width) {
  Size columns = matrices.sizes().back(), panels = ceilDiv(columns, width);
  int64_t rank = matrices.rank();
  Sizes none(rank, 0), after = none;
  after.back() = panels * width - columns;
  return inMemory(matrices.pad(none, after)
                      .reshape(Sizes::join({matrices.sizes().dropBack(), panels, width}))
                      .moveAxis(rank - 1, rank - 2));
}

/// The same matrices, as a view of their panels.
static Expr throughPanels(Expr matrices, int64_t width) {
  int64_t rank = matrices.rank();
  Size columns = matrices.sizes().back();
  return packPanels(matrices, width)
      .moveAxis(rank - 2, rank - 1)
      .reshape(Sizes::join({matrices.sizes().dropBack(), roundUp(columns, width)}))
      .sliceAxis(rank - 1, 0, columns);
}

Expr throughPacking(Expr matrices, PackingAttr packing) {
  int64_t parts = packing.getParts();
  if (parts == 1)
    return throughPanels(matrices, packing.getWidth());
  Sizes shape = matrices.sizes(), matrix = shape.takeBack(2);
  Sizes inParts{shape.dropBack(2).product(), parts, matrix[0] / parts, matrix[1]};
  return throughPanels(matrices.reshape(inParts), packing.getWidth()).reshape(shape);
}

/// `panelWidth` is none unless `rhs` is packed.
static Expr multiplyTiles(Expr lhs, Expr rhs, std::optional<int64_t> panelWidth, CpuAttr target) {
  Expr result = matmul(lhs, rhs);
  if (result.builder().failed())
    return result;
  Product sizes = Product::of(lhs, rhs.sizes().back());
  RegisterTile tile = panelWidth ? RegisterTile::chooseForPanels(sizes, *panelWidth, target,
                                                                 result.value().getLoc())
                                 : RegisterTile::choose(sizes, target);
  setMatmulTiling(result.value().getDefiningOp(), sizes, tile, target);
  return result;
}

Expr tiledMatmul(Expr lhs, Expr rhs, PackingAttr packing, CpuAttr target) {
  if (!packing)
    return multiplyTiles(lhs, rhs, std::nullopt, target);
  Product sizes = Product::of(lhs, rhs.sizes().back());
  int64_t width = packing.getWidth();
  if (packing.getParts() == 1 || sizes.rows.typical() > mostRowsInParts)
    return multiplyTiles(lhs, throughPacking(rhs, packing), width, target);
  auto multiply = [&](Expr left, Expr right) {
    return multiplyTiles(left, throughPanels(right, width), width, target);
  };
  return multiplyInParts(lhs.reshape({sizes.batches, sizes.rows, sizes.depth}),
                         rhs.reshape({sizes.batches, sizes.depth, sizes.columns}),
                         packing.getParts(), multiply)
      .reshape(Sizes::join({lhs.sizes().dropBack(), sizes.columns}));
}

Expr packedMatmul(Expr lhs, Expr rhs, CpuAttr target) {
  return tiledMatmul(lhs, rhs, packWhole(Product::of(lhs, rhs.sizes().back()), target), target);
}

/// An image of a few channels that arrives in planes stays so: a tile reads its elements one by one
/// anyway.
static Expr storePadded(Expr image, const ConvGeometry &g) {
  constexpr int64_t fewChannels = 4;
  Value source = image;
  while (source.getDefiningOp<SliceOp>())
    source = source.getDefiningOp()->getOperand(0);
  auto turned = source.getDefiningOp<TransposeOp>();
  if (!turned || g.channelCount() > fewChannels)
    return inMemory(padImage(image, g));
  return inMemory(padImage(image, g).transpose(invert(turned.getOrder())))
      .transpose(turned.getOrder());
}

Expr tiledConv(Expr image, Expr filter, const ConvGeometry &g, PackingAttr packing,
               CpuAttr target) {
  Expr windows = unfold(storePadded(image, g), g);
  return mergeGroups(tiledMatmul(windows, splitGroups(filter, g), packing, target), g.features);
}

/// A row of taps is written out for each pixel, and each block at a border has its own code.
constexpr int64_t mostPixels = 8;

static bool suitsRowsOfPixels(const ConvGeometry &given) {
  constexpr int64_t mostTaps = 11;
  ConvGeometry g = asPlanar(given);
  return g.spatialRank() == 2 && g.taps()[1] <= mostTaps &&
         std::max(g.padBefore[1], g.padAfter[1]) <= mostPixels;
}

bool spansGroups(const ConvGeometry &g, DType type, CpuAttr target) {
  // Wider groups gain more from Winograd's algorithm, unless they have a stride.
  constexpr int64_t widest = 8;
  int64_t features = g.featuresPerGroup();
  return g.groups > 1 && isFloat(type) && target.getLanes(type) % features == 0 &&
         (features <= widest || g.strides.back() > 1) &&
         (g.channelsPerGroup() == features || g.channelsPerGroup() == 1) && suitsRowsOfPixels(g);
}

Expr depthwiseConv(Expr image, Expr filter, const ConvGeometry &given, CpuAttr target) {
  if (!suitsRowsOfPixels(given))
    return conv(inMemory(image), inMemory(filter), given);
  ConvGeometry g = asPlanar(given);
  Expr stored = inMemory(image.reshape(g.image));
  // Each register's weights lie together. A layer's width apart, they would share a few cache sets.
  Expr rows = filter.reshape({filter.size() / g.featureCount(), g.featureCount()});
  Expr result =
      conv(stored, throughPanels(rows, target.getLanes(image.dtype())).reshape(g.filter), g);
  int64_t width = std::max<int64_t>(g.featureSize()[1].typical(), 1),
          pixels = ceilDiv(width, ceilDiv(width, mostPixels));
  pixels =
      decideCount(result.value().getLoc(), Topic::Tile,
                  "pixels of " + formatShape(g.features.typical()) + " by " + formatShape(g.filter),
                  {pixels, ceilDiv(pixels, 2)}, width);
  setTiling(result.value().getDefiningOp(), Schedule::Depthwise,
            {pixels, target.getLanes(image.dtype())});
  return result.reshape(given.features);
}

Expr tiledConvTranspose(Expr features, Expr filter, const ConvGeometry &g, PackingAttr packing,
                        CpuAttr target) {
  Expr rows = splitGroups(inMemory(features), g);
  Expr products = tiledMatmul(rows, splitGroups(filter, g).transpose({0, 2, 1}), packing, target);
  return fold(inMemory(products), g);
}

/// The sum runs over every window of the batch. It is cut into chunks that stay in the cache,
/// whose results are added afterwards.
Expr tiledConvFilter(Expr image, Expr features, const ConvGeometry &g, CpuAttr target) {
  constexpr int64_t longestChunk = 1024;
  Expr windows = unfold(inMemory(padImage(image, g)), g);
  Size chunk = chooseChunk(g, longestChunk), chunks = windows.sizes()[1] / chunk;
  Expr lhs = windows.reshape({g.groups, chunks, chunk, windows.sizes()[2]}).transpose({0, 1, 3, 2});
  Expr rhs = splitGroups(features, g).reshape({g.groups, chunks, chunk, g.featuresPerGroup()});
  Expr parts = packedMatmul(lhs, rhs, target);
  Expr total = chunks == 1 ? parts : parts.sum(1);
  return mergeGroups(total.reshape({g.groups, windows.sizes()[2], g.featuresPerGroup()}), g.filter);
}

} // namespace ingot::cpu
