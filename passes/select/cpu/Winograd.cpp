#include "passes/select/cpu/Winograd.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Questions.h"
#include "passes/select/cpu/TiledProducts.h"
#include "passes/select/cpu/WinogradPoints.h"

namespace ingot::cpu {
namespace {

/// A convolution in two dimensions, by one choice of tiles.
struct TiledLayer {
  Size tiles() const {
    return g.features[0] * axes[0].countTiles(g.features[1]) * axes[1].countTiles(g.features[2]);
  }
  int64_t points() const { return axes[0].side * axes[1].side; }
  int64_t parts() const { return axes[0].parts() * axes[1].parts(); }
  int64_t depth() const { return parts() * g.channelsPerGroup(); }
  int64_t weightBytes() const {
    return points() * depth() * g.featureCount() * byteSizeOf(DType::F32);
  }

  /// A block of tiles is transformed, multiplied and transformed back while it is in the cache.
  /// Each point of the transform takes this product for each group, with a row for each tile.
  Product block() const {
    // Every block reads all the weights. The further away those are, the more tiles it needs.
    constexpr int64_t sharedCacheBytes = 12 << 20, manyBlocks = 6;
    int64_t nearBytes = std::max<int64_t>(target.getCacheBytes(), 1 << 20);
    int64_t wanted = weightBytes() > sharedCacheBytes ? 96 : (weightBytes() > nearBytes ? 36 : 12);
    // Each run evens out blocks of at most this many.
    Size rows = minOf(tiles(), weightBytes() > nearBytes ? wanted * 3 / 2 : wanted);
    if (std::optional<int64_t> all = tiles().fixed())
      rows = *all >= manyBlocks * wanted
                 ? wanted
                 : ceilDiv(*all, std::max<int64_t>((*all + wanted / 2) / wanted, 1));
    return {DType::F32, rows, depth(), g.featuresPerGroup(), g.groups};
  }

  double estimateCycles(bool hasFixedFilter) const {
    int64_t lanes = target.getLanes(DType::F32), all = tiles().constant();
    int64_t vectors = all * (parts() * (ceilDiv(g.channelCount(), lanes) + 1) +
                             ceilDiv(g.featureCount(), lanes) + 1);
    if (!hasFixedFilter)
      vectors += 2 * depth() * ceilDiv(g.featureCount(), lanes);
    double perVector = 0;
    for (const WinogradAxis &axis : axes)
      perVector += axis.side > 1 ? 1.35 + 0.15 * static_cast<double>(axis.side) : 0.5;
    // Each of these short sums is stored, where the direct algorithm stores one long one.
    constexpr int64_t stepsToStore = 2;
    Product sizes = block();
    RegisterTile registers = RegisterTile::choose(sizes, target);
    int64_t rows = sizes.rows.constant(), wholeBlocks = all / rows;
    double step = static_cast<double>(wholeBlocks) *
                      registers.cycles(rows, sizes.columns, DType::F32, target) +
                  registers.cycles(std::min(roundUp(all % rows, registers.rows), rows),
                                   sizes.columns, DType::F32, target);
    return overlap(step * static_cast<double>((depth() + stepsToStore) * points() * g.groups),
                   weightBytes()) +
           perVector * static_cast<double>(vectors * points());
  }

  /// Weights arrive while the arithmetic runs, but each byte of them also costs the user memory.
  static double overlap(double arithmetic, int64_t weightBytes) {
    constexpr double bytesPerCycle = 5, penalty = 0.15;
    double waiting = static_cast<double>(weightBytes) / bytesPerCycle;
    return std::max(arithmetic, waiting) + penalty * waiting;
  }

  std::string str() const { return block().str() + " by " + ConvAlgorithm{axes}.str(); }

  ConvGeometry g;
  WinogradAxes axes;
  CpuAttr target;
};

WinogradAxis describeAxis(const ConvGeometry &g, size_t axis, int64_t tile, int64_t side) {
  return {tile, side, g.taps()[axis], g.strides[axis], g.dilations[axis], g.padBefore[axis]};
}

SmallVector<WinogradAxis> listTilings(const ConvGeometry &g, size_t axis, int64_t longestSide) {
  // A filter with fewer taps than this is never worth cutting.
  constexpr int64_t longestPart = 5, shortestCut = 3;
  int64_t taps = ceilDiv(g.taps()[axis], g.strides[axis]);
  SmallVector<WinogradAxis> all{describeAxis(g, axis, 1, 1)};
  for (int64_t part = std::min(taps, shortestCut); part >= 2 && part <= std::min(taps, longestPart);
       ++part)
    for (int64_t side = part + 1; side <= longestSide; ++side)
      if (WinogradAxis each = describeAxis(g, axis, side - part + 1, side); each.isValid())
        all.push_back(each);
  return all;
}

} // namespace

std::string ConvAlgorithm::str() const {
  if (!axes)
    return "direct";
  auto [down, across] = *axes;
  return llvm::formatv("winograd {0}x{1} from {2}x{3}", down.tile, across.tile, down.side,
                       across.side);
}

std::vector<ConvAlgorithm> ConvAlgorithm::rank(const ConvGeometry &given, bool hasFixedFilter,
                                               CpuAttr target) {
  ConvGeometry g = asPlanar(given);
  for (Size &size : g.features)
    size = std::max<int64_t>(size.typical(), 1);
  Product direct{DType::F32, g.windowCount(), g.channelsPerGroup(), g.featuresPerGroup()};
  double step =
      RegisterTile::choose(direct, target).cycles(direct.rows, direct.columns, DType::F32, target);
  std::vector<ConvAlgorithm> all{
      {std::nullopt,
       TiledLayer::overlap(step * static_cast<double>(product(g.taps()) * g.channelCount()),
                           product(g.filter) * byteSizeOf(DType::F32))}};
  if (g.spatialRank() != 2 || g.isDepthwise())
    return all;
  // Gradients pass through many more layers, and sizes that vary may leave large tiles empty.
  int64_t longestSide =
      hasFixedFilter && given.featureSize().isFixed() ? WinogradAxis::longestSide : 6;
  // As in tiles of 4x4 from 6x6. Those of 6x6 from 8x8 have 20, which deep networks pass on.
  constexpr double mostAmplification = 5;
  for (const WinogradAxis &down : listTilings(g, 0, longestSide)) {
    for (const WinogradAxis &across : listTilings(g, 1, longestSide)) {
      bool isTransformed = across.side > 1 || (down.side > 1 && across.taps == 1);
      if (TiledLayer layer{g, {down, across}, target};
          isTransformed &&
          WinogradPoints(down.side).amplification * WinogradPoints(across.side).amplification <=
              mostAmplification)
        all.push_back({layer.axes, layer.estimateCycles(hasFixedFilter)});
    }
  }
  llvm::stable_sort(all, [](auto &x, auto &y) { return x.cycles < y.cycles; });
  return all;
}

PackingAttr chooseWinogradPacking(const ConvGeometry &g, const WinogradAxes &axes, CpuAttr target,
                                  Location loc) {
  TiledLayer layer{asPlanar(g), axes, target};
  Product block = layer.block();
  // With few blocks, threads share one by its panels.
  int64_t blocks = ceilDiv(std::max<int64_t>(layer.tiles().typical(), 1), block.rows.max());
  int64_t widest =
      std::max(3 * target.getLanes(DType::F32), blocks * g.featureCount() / fewestBlockUnits);
  int64_t width =
      decideWidth(block, target, loc, [&](int64_t columns) { return columns <= widest; });
  auto form = mlir::DenseI64ArrayAttr::get(
      target.getContext(), {axes[0].tile, axes[0].side, axes[1].tile, axes[1].side});
  return PackingAttr::get(target.getContext(), width, /*parts=*/1, form, /*in_words=*/false);
}

Expr winogradConv(Expr image, Expr filter, const ConvGeometry &given, PackingAttr packing,
                  CpuAttr target) {
  ExprBuilder &b = image.builder();
  ConvGeometry g = asPlanar(given);
  ArrayRef<int64_t> form = packing.getWinograd();
  TiledLayer layer{
      g, {describeAxis(g, 0, form[0], form[1]), describeAxis(g, 1, form[2], form[3])}, target};
  int64_t width = packing.getWidth(), features = g.featuresPerGroup();
  Expr transformed = transformFilter(filter.reshape(g.filter), layer.axes)
                         .reshape({layer.points(), layer.depth(), g.groups, features});
  Expr result = b.createAs<WinogradOp>(DType::F32, g.features, image.reshape(g.image),
                                       packPanels(transformed.moveAxis(2, 1), width),
                                       Shape{form[0], form[2]}, Shape{form[1], form[3]}, g.taps(),
                                       g.strides, g.dilations, g.padBefore);

  Product block = layer.block();
  int64_t tiles = std::max<int64_t>(layer.tiles().typical(), 1), rows = block.rows.max();
  rows = decideCount(b.location(), Topic::Block, "tiles of " + layer.str(),
                     {rows, rows * 2, rows / 2}, layer.tiles().max());
  block.rows = layer.tiles().isFixed() ? Size(rows) : minOf(layer.tiles(), rows);
  RegisterTile registers =
      RegisterTile::choose(block, target, [&](int64_t columns) { return columns == width; });

  // Threads share a block by its groups, or else by its features, for which each transforms it.
  int64_t shares = ceilDiv(fewestBlockUnits, ceilDiv(tiles, rows)),
          panels = ceilDiv(features, width);
  constexpr int64_t mostBundledChannels = 64;
  int64_t bundle = std::clamp<int64_t>(
      std::min(2 * g.groups / shares, mostBundledChannels / g.channelsPerGroup()), 1, g.groups);
  while (g.groups % bundle != 0)
    --bundle;
  int64_t share = ceilDiv(panels, std::min(ceilDiv(shares, g.groups), panels)) * width;
  int64_t together = std::max<int64_t>(
      target.getCacheBytes() / 2 / (layer.points() * rows * share * byteSizeOf(DType::F32)), 1);
  setTiling(result.value().getDefiningOp(), Schedule::Winograd, {registers.rows, width},
            {rows, bundle > 1 ? bundle * features : std::min(share, features), together});
  return result.reshape(given.features);
}

} // namespace ingot::cpu
