// What a layer takes in float32 and in int8, so that only those that gain are quantised.

#ifndef INGOT_PASSES_SELECT_CPU_LAYERCOST_H
#define INGOT_PASSES_SELECT_CPU_LAYERCOST_H

#include "ops/dialect/Decisions.h"

namespace ingot::cpu {

struct LayerCost {
  /// For an `ingot.matmul` or an `ingot.conv` of floats, at typical sizes. Its weights would have
  /// safe pairs.
  static LayerCost of(Operation *op, CpuAttr target, bool allowsWinograd);

  /// By more than the estimates may be wrong.
  bool gains() const { return 1.15 * inBytes < inFloats; }

  /// In cycles.
  double inFloats = 0, inBytes = 0;
};

} // namespace ingot::cpu

#endif
