// Winograd's minimal filtering, F(2x2, 3x3), F(4x4, 3x3) and F(2x2, 5x5) (Lavin and Gray, 2016).

#ifndef INGOT_COMPILER_CODEGEN_CPU_WINOGRAD_H
#define INGOT_COMPILER_CODEGEN_CPU_WINOGRAD_H

#include "compiler/codegen/cpu/RegisterTile.h"
#include "ops/Expr.h"

namespace ingot::cpu {

/// The transforms along one axis, for `tile` outputs from `side` inputs.
///
/// They evaluate polynomials at 0, at pairs of points +p and -p, and at infinity, in that order.
/// Both points of a pair share their even and odd terms.
class WinogradTransforms {
public:
  WinogradTransforms(int64_t tile, int64_t side);

  SmallVector<Expr> filter(ArrayRef<Expr> taps) const;
  Values input(LoopBuilder &b, ArrayRef<Value> x) const;
  Values output(LoopBuilder &b, ArrayRef<Value> products) const;

private:
  int64_t tile;
  SmallVector<double, 2> points;
};

/// How a convolution's tiles are cut into blocks, each transformed, multiplied and transformed
/// back while it is in the cache.
struct WinogradBlocking {
  WinogradBlocking(ArrayRef<int64_t> features, int64_t channels, int64_t tile, int64_t side);

  /// Images, rows and columns of tiles.
  Shape grid;
  int64_t tiles, blockSize, blocks;
};

/// The tile that is estimated to be fastest; none if the direct algorithm is, or if none applies.
std::optional<int64_t> chooseWinogradTile(const ConvGeometry &g, bool hasFixedFilter,
                                          const Target &target);
Expr winogradConv(Expr image, Expr filter, const ConvGeometry &g, int64_t tile,
                  const Target &target);

} // namespace ingot::cpu

#endif
