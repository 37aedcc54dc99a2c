#include "compiler/codegen/cpu/Winograd.h"

#include "compiler/codegen/cpu/TiledProducts.h"
#include "ops/Ops.h"

#include <cmath>

namespace ingot::cpu {
namespace {

using Polynomial = SmallVector<double>;

/// The product of (y - p^2) over the `points` other than `skipped`, lowest degree first.
Polynomial vanishingAt(ArrayRef<double> points, double skipped = 0) {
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

Value add(LoopBuilder &b, Value x, Value y) { return AddOp::onScalars(b, DType::F32, x, y); }
Value subtract(LoopBuilder &b, Value x, Value y) { return SubOp::onScalars(b, DType::F32, x, y); }
Value scale(LoopBuilder &b, Value x, double factor) {
  return MulOp::onScalars(b, DType::F32, x, b.real(DType::F32, factor));
}

/// Applies a monic polynomial to every second element of `x`, from `first`.
Value everySecond(LoopBuilder &b, ArrayRef<Value> x, size_t first, const Polynomial &factors) {
  Value sum = x[first + 2 * (factors.size() - 1)];
  for (size_t i = 0; i + 1 < factors.size(); ++i)
    sum = add(b, sum, scale(b, x[first + 2 * i], factors[i]));
  return sum;
}

} // namespace

// Points on both sides of 1 keep the powers, and so the rounding errors, small.
WinogradTransforms::WinogradTransforms(int64_t tile, int64_t side)
    : tile(tile),
      points(side == 4 ? SmallVector<double, 2>{1} : SmallVector<double, 2>{0.625, 1.5}) {}

SmallVector<Expr> WinogradTransforms::filter(ArrayRef<Expr> taps) const {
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

Values WinogradTransforms::input(LoopBuilder &b, ArrayRef<Value> x) const {
  Values result{everySecond(b, x, 0, vanishingAt(points))};
  for (double point : points) {
    Value even = everySecond(b, x, 2, vanishingAt(points, point));
    Value odd = everySecond(b, x, 1, vanishingAt(points, point));
    for (double signedPoint : {point, -point})
      result.push_back(add(b, even, scale(b, odd, signedPoint)));
  }
  result.push_back(everySecond(b, x, 1, vanishingAt(points)));
  return result;
}

Values WinogradTransforms::output(LoopBuilder &b, ArrayRef<Value> products) const {
  Values result(tile);
  result.front() = products.front();
  result.back() = products.back();
  for (auto [pair, point] : llvm::enumerate(points)) {
    Value plus = products[1 + 2 * pair], minus = products[2 + 2 * pair];
    std::array parts{add(b, plus, minus), subtract(b, plus, minus)};
    for (int64_t i = 0; i < tile; ++i) {
      Value term = scale(b, parts[i % 2], std::pow(point, i));
      result[i] = result[i] ? add(b, result[i], term) : term;
    }
  }
  return result;
}

WinogradBlocking::WinogradBlocking(ArrayRef<int64_t> features, int64_t channels, int64_t tile,
                                   int64_t side)
    : grid{features[0], ceilDiv(features[1], tile), ceilDiv(features[2], tile)},
      tiles(product(grid)) {
  // Every block reads all the weights. The further away those are, the more tiles must share them.
  int64_t weightBytes = side * side * channels * features.back() * byteSizeOf(DType::F32);
  constexpr int64_t ownCacheBytes = 1 << 20, sharedCacheBytes = 12 << 20;
  int64_t wanted = weightBytes > sharedCacheBytes ? 96 : (weightBytes > ownCacheBytes ? 36 : 12);
  blockSize = ceilDiv(tiles, std::max<int64_t>((tiles + wanted / 2) / wanted, 1));
  constexpr int64_t manyBlocks = 6;
  if (tiles >= manyBlocks * wanted)
    blockSize = wanted;
  blocks = ceilDiv(tiles, blockSize);
}

/// `tile` is 0 for the direct algorithm.
static double estimateConvCycles(const ConvGeometry &g, int64_t tile, bool hasFixedFilter,
                                 const Target &target) {
  constexpr double weightBytesPerCycle = 5, cyclesPerTransformedVector = 4.5, cyclesPerTile = 12;
  int64_t channels = g.image.back(), features = g.features.back();
  int64_t rows = product(ArrayRef(g.features).drop_back()), passes = 1,
          products = product(g.taps());
  double transforms = 0;
  if (tile != 0) {
    int64_t side = tile + g.taps()[0] - 1;
    WinogradBlocking blocking(g.features, channels, tile, side);
    rows = blocking.blockSize;
    passes = blocking.blocks;
    products = side * side;
    int64_t lanes = target.lanes(DType::F32);
    int64_t vectors = blocking.tiles * (ceilDiv(channels, lanes) + ceilDiv(features, lanes) + 2);
    if (!hasFixedFilter)
      vectors += 2 * channels * ceilDiv(features, lanes);
    transforms = cyclesPerTransformedVector * static_cast<double>(vectors * products);
  }
  RegisterTile registers = RegisterTile::choose(rows, channels, features, DType::F32, target);
  // Each of Winograd's short sums is stored, where the direct algorithm stores one long one.
  double steps = static_cast<double>(channels) + (tile != 0 ? cyclesPerTile / 6 : 0);
  double arithmetic = registers.cycles(rows, features, DType::F32, target) * steps *
                      static_cast<double>(products * passes);
  auto weightBytes = static_cast<double>(products * channels * features * byteSizeOf(DType::F32));
  return std::max(arithmetic, weightBytes / weightBytesPerCycle) + transforms;
}

std::optional<int64_t> chooseWinogradTile(const ConvGeometry &g, bool hasFixedFilter,
                                          const Target &target) {
  Shape ones{1, 1};
  if (g.strides != ones || g.dilations != ones || g.groups != 1 || g.taps()[0] != g.taps()[1] ||
      (g.taps()[0] != 3 && g.taps()[0] != 5))
    return std::nullopt;
  int64_t best = 0;
  for (int64_t side : {4, 6})
    if (int64_t tile = side + 1 - g.taps()[0]; estimateConvCycles(g, tile, hasFixedFilter, target) <
                                               estimateConvCycles(g, best, hasFixedFilter, target))
      best = tile;
  return best == 0 ? std::nullopt : std::optional(best);
}

Expr winogradConv(Expr image, Expr filter, const ConvGeometry &g, int64_t tile,
                  const Target &target) {
  ExprBuilder &b = image.builder();
  int64_t side = tile + g.taps()[0] - 1;
  int64_t channels = g.image.back(), features = g.features.back();
  for (int64_t axis : {1, 0}) {
    SmallVector<Expr> taps;
    for (int64_t i = 0; i < g.taps()[axis]; ++i)
      taps.push_back(filter.sliceAxis(axis, i, 1));
    filter = b.concat(WinogradTransforms(tile, side).filter(taps), axis);
  }
  int64_t rows = WinogradBlocking(g.features, channels, tile, side).blockSize;
  RegisterTile registers = RegisterTile::choose(rows, channels, features, DType::F32, target);
  Expr packed = packPanels(filter.reshape({side * side, channels, features}), registers.columns);
  Expr result =
      b.createAs<WinogradOp>(DType::F32, g.features, image, packed, tile, side, g.padBefore);
  registers.attachTo(result.value().getDefiningOp());
  return result;
}

} // namespace ingot::cpu
