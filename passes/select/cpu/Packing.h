// The layout that a contraction would choose for its right operand, if it were the only reader.

#ifndef INGOT_PASSES_SELECT_CPU_PACKING_H
#define INGOT_PASSES_SELECT_CPU_PACKING_H

#include "ops/base/ConvGeometry.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

/// With more rows, the partial sums of a product in parts cost more than the parts save.
constexpr int64_t mostRowsInParts = 512;

/// Panels that span the whole sum.
PackingAttr packWhole(const Product &product, CpuAttr target);

struct PackingChoice {
  /// Null if the operand is best left as it is.
  PackingAttr packing;
  /// The size of the packed operand, and the rows that are multiplied by it.
  int64_t elements = 0, rows = 0;
};

/// An operand `isFixed` if it is the same in every run, and so is packed only once.
PackingChoice choosePacking(Operation *contraction, bool isFixed, bool allowsWinograd);

} // namespace ingot::cpu

#endif
