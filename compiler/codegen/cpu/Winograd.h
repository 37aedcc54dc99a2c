// Winograd's minimal filtering, F(2x2, 3x3) and F(4x4, 3x3) (Lavin and Gray, 2016).

#ifndef INGOT_COMPILER_CODEGEN_CPU_WINOGRAD_H
#define INGOT_COMPILER_CODEGEN_CPU_WINOGRAD_H

#include "compiler/codegen/cpu/RegisterTile.h"
#include "ops/Expr.h"

namespace ingot::cpu {

/// The transforms along one axis, for `tile` outputs from `tile + 2` inputs.
///
/// They evaluate polynomials at 0, at pairs of points +p and -p, and at infinity, in that order.
/// Both points of a pair share their even and odd terms.
class WinogradTransforms {
public:
  explicit WinogradTransforms(int64_t tile);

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
  WinogradBlocking(ArrayRef<int64_t> features, int64_t channels, int64_t tile,
                   const Target &target);

  /// Images, rows and columns of tiles.
  Shape grid;
  int64_t tiles, blockSize, blocks;
};

bool suitsWinograd(const ConvGeometry &g);
/// Estimated cycles. `tile` is 2 or 4, or 0 for the direct algorithm.
double estimateConvCycles(const ConvGeometry &g, int64_t tile, bool hasFixedFilter,
                          const Target &target);
Expr winogradConv(Expr image, Expr filter, const ConvGeometry &g, int64_t tile,
                  const Target &target);

} // namespace ingot::cpu

#endif
