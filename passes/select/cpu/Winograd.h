// Winograd's minimal filtering (Lavin and Gray, 2016): which tiles pay, and the op that uses them.

#ifndef INGOT_PASSES_SELECT_CPU_WINOGRAD_H
#define INGOT_PASSES_SELECT_CPU_WINOGRAD_H

#include "ops/base/Expr.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

/// A way to compute a convolution, and the time that it is estimated to take at typical sizes.
struct ConvAlgorithm {
  /// Those that apply in float32, the fastest first. The direct one is always among them.
  static std::vector<ConvAlgorithm> rank(const ConvGeometry &g, bool hasFixedFilter,
                                         CpuAttr target);

  std::string str() const;
  bool isDirect() const { return !axes; }

  std::optional<WinogradAxes> axes;
  double cycles = 0;
};

PackingAttr chooseWinogradPacking(const ConvGeometry &g, const WinogradAxes &axes, CpuAttr target,
                                  Location loc);
Expr winogradConv(Expr image, Expr filter, const ConvGeometry &g, PackingAttr packing,
                  CpuAttr target);

} // namespace ingot::cpu

#endif
