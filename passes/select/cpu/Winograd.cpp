#include "passes/select/cpu/Winograd.h"

#include "ops/dialect/Ops.h"
#include "passes/select/cpu/TiledProducts.h"

#include <cmath>

namespace ingot::cpu {

// Points on both sides of 1 keep the powers, and so the rounding errors, small.
SmallVector<double, 2> listWinogradPoints(int64_t side) {
  return side == 4 ? SmallVector<double, 2>{1} : SmallVector<double, 2>{0.625, 1.5};
}

Polynomial vanishingAt(ArrayRef<double> points, double skipped) {
  Polynomial result{1};
  for (double point : points) {
    if (point == skipped)
      continue;
    result.insert(result.begin(), 0);
    for (size_t i = 0; i + 1 < result.size(); ++i)
      result[i] -= point * point * result[i + 1];
  }
  return result;
}

static SmallVector<Expr> transformTaps(ArrayRef<Expr> taps, ArrayRef<double> points) {
  SmallVector<Expr> result{taps[0] / vanishingAt(points)[0]};
  for (double point : points) {
    double norm = 2 * point * point;
    for (double other : points)
      norm *= other == point ? 1 : point * point - other * other;
    std::array<Expr, 2> parts; // The even and the odd powers.
    for (auto [power, tap] : llvm::enumerate(taps)) {
      Expr term = tap * (std::pow(point, power) / norm), &part = parts[power % 2];
      part = part ? part + term : term;
    }
    result.append({parts[0] + parts[1], parts[0] - parts[1]});
  }
  result.push_back(taps.back());
  return result;
}

static Size countTiles(const ConvGeometry &g, int64_t tile) {
  return g.features[0] * ceilDiv(g.features[1], tile) * ceilDiv(g.features[2], tile);
}

/// A block of tiles is transformed, multiplied and transformed back while it is in the cache. Each
/// point of the transform takes this product, with a row for each tile.
static Product describeBlock(const ConvGeometry &g, int64_t tile) {
  int64_t side = tile + g.taps()[0] - 1;
  int64_t channels = g.channelCount(), features = g.featureCount();
  // Every block reads all the weights. The further away those are, the more tiles must share them.
  int64_t weightBytes = side * side * channels * features * byteSizeOf(DType::F32);
  constexpr int64_t ownCacheBytes = 1 << 20, sharedCacheBytes = 12 << 20, manyBlocks = 6;
  int64_t wanted = weightBytes > sharedCacheBytes ? 96 : (weightBytes > ownCacheBytes ? 36 : 12);
  // Each run evens out blocks of at most this many.
  if (Size varying = countTiles(g, tile); !varying.isFixed())
    return {DType::F32, minOf(varying, weightBytes > ownCacheBytes ? wanted * 3 / 2 : wanted),
            channels, features};
  int64_t tiles = countTiles(g, tile).constant();
  int64_t even = ceilDiv(tiles, std::max<int64_t>((tiles + wanted / 2) / wanted, 1));
  return {DType::F32, tiles >= manyBlocks * wanted ? wanted : even, channels, features};
}

double estimateConvCycles(ConvGeometry g, int64_t tile, bool hasFixedFilter, CpuAttr target) {
  constexpr double weightBytesPerCycle = 5, cyclesPerTransformedVector = 4.5, cyclesPerTile = 12;
  for (Size &size : g.features)
    size = std::max<int64_t>(size.typical(), 1);
  int64_t channels = g.channelCount(), features = g.featureCount();
  int64_t rows = g.windowCount().constant(), passes = 1, products = product(g.taps());
  double transforms = 0;
  if (tile != 0) {
    int64_t side = tile + g.taps()[0] - 1;
    int64_t tiles = countTiles(g, tile).constant();
    rows = describeBlock(g, tile).rows.constant();
    passes = ceilDiv(tiles, rows);
    products = side * side;
    int64_t lanes = target.getLanes(DType::F32);
    int64_t vectors = tiles * (ceilDiv(channels, lanes) + ceilDiv(features, lanes) + 2);
    if (!hasFixedFilter)
      vectors += 2 * channels * ceilDiv(features, lanes);
    transforms = cyclesPerTransformedVector * static_cast<double>(vectors * products);
  }
  RegisterTile registers = RegisterTile::choose({DType::F32, rows, channels, features}, target);
  // Each of Winograd's short sums is stored, where the direct algorithm stores one long one.
  double steps = static_cast<double>(channels) + (tile != 0 ? cyclesPerTile / 6 : 0);
  double arithmetic = registers.cycles(rows, features, DType::F32, target) * steps *
                      static_cast<double>(products * passes);
  auto weightBytes = static_cast<double>(products * channels * features * byteSizeOf(DType::F32));
  return std::max(arithmetic, weightBytes / weightBytesPerCycle) + transforms;
}

std::optional<int64_t> chooseWinogradTile(const ConvGeometry &g, bool hasFixedFilter,
                                          CpuAttr target) {
  Integers ones{1, 1};
  if (g.strides != ones || g.dilations != ones || g.groups != 1 || g.taps()[0] != g.taps()[1] ||
      (g.taps()[0] != 3 && g.taps()[0] != 5))
    return std::nullopt;
  auto cyclesOf = [&](int64_t tile) { return estimateConvCycles(g, tile, hasFixedFilter, target); };
  int64_t best = 0;
  for (int64_t side : {4, 6})
    if (int64_t tile = side + 1 - g.taps()[0]; cyclesOf(tile) < cyclesOf(best))
      best = tile;
  return best == 0 ? std::nullopt : std::optional(best);
}

PackingAttr chooseWinogradPacking(const ConvGeometry &g, int64_t tile, CpuAttr target) {
  int64_t width = RegisterTile::choose(describeBlock(g, tile), target).columns;
  return PackingAttr::get(target.getContext(), width, /*parts=*/1, tile, /*in_words=*/false);
}

Expr winogradConv(Expr image, Expr filter, const ConvGeometry &g, PackingAttr packing,
                  CpuAttr target) {
  ExprBuilder &b = image.builder();
  int64_t tile = packing.getWinogradTile(), side = tile + g.taps()[0] - 1;
  for (int64_t axis : {1, 0}) {
    SmallVector<Expr> taps;
    for (int64_t i = 0; i < g.taps()[axis]; ++i)
      taps.push_back(filter.sliceAxis(axis, i, 1));
    filter = b.concat(transformTaps(taps, listWinogradPoints(side)), axis);
  }
  Product block = describeBlock(g, tile);
  int64_t width = packing.getWidth(), panels = ceilDiv(g.featureCount(), width);
  Expr packed = packPanels(filter.reshape({side * side, block.depth, block.columns}), width);
  Expr result =
      b.createAs<WinogradOp>(DType::F32, g.features, image, packed, tile, side, g.padBefore);

  // With few blocks, threads share one by its features, and each transforms the inputs.
  constexpr int64_t fewestUnits = 16;
  int64_t blocks = ceilDiv(std::max<int64_t>(countTiles(g, tile).typical(), 1), block.rows.max());
  int64_t shares = std::min(ceilDiv(fewestUnits, blocks), ceilDiv(panels, 2));
  RegisterTile registers =
      RegisterTile::choose(block, target, [&](int64_t columns) { return columns == width; });
  setTiling(result.value().getDefiningOp(), Schedule::Winograd, {registers.rows, width},
            {block.rows.max(), std::min(ceilDiv(panels, shares) * width, g.featureCount())});
  return result;
}

} // namespace ingot::cpu
