// Winograd's minimal filtering, F(2x2, 3x3), F(4x4, 3x3) and F(2x2, 5x5) (Lavin and Gray, 2016):
// when it pays, and the transform of the filter.

#ifndef INGOT_PASSES_SELECT_CPU_WINOGRAD_H
#define INGOT_PASSES_SELECT_CPU_WINOGRAD_H

#include "ops/base/Expr.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

/// The transforms along one axis of `side` inputs evaluate polynomials at 0, at +p and -p for each
/// of these points, and at infinity, in that order. The two of a pair share their even and odd
/// terms.
SmallVector<double, 2> listWinogradPoints(int64_t side);

/// Lowest degree first.
using Polynomial = SmallVector<double>;
/// The product of (y - p^2) over the `points` other than `skipped`.
Polynomial vanishingAt(ArrayRef<double> points, double skipped = 0);

/// In float32, with one group, and at typical sizes. `tile` is 0 for the direct algorithm.
double estimateConvCycles(ConvGeometry g, int64_t tile, bool hasFixedFilter, CpuAttr target);
/// The tile that is estimated to be fastest; none if the direct algorithm is, or if none applies.
std::optional<int64_t> chooseWinogradTile(const ConvGeometry &g, bool hasFixedFilter,
                                          CpuAttr target);
/// For tiles of that size.
PackingAttr chooseWinogradPacking(const ConvGeometry &g, int64_t tile, CpuAttr target);
Expr winogradConv(Expr image, Expr filter, const ConvGeometry &g, PackingAttr packing,
                  CpuAttr target);

} // namespace ingot::cpu

#endif
