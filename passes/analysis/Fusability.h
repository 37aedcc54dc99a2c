#ifndef INGOT_PASSES_ANALYSIS_FUSABILITY_H
#define INGOT_PASSES_ANALYSIS_FUSABILITY_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// Whether generated code can compute `op` in one kernel with other ops.
bool isFusable(Operation *op);
/// The generated contraction that `op` is, or is the only reader of by way of a few elementwise
/// `steps`; null if there is none.
Operation *findEpilogueSource(Operation *op, int steps = 8);
inline bool isEpilogue(Operation *op) { return findEpilogueSource(op); }

/// The views and casts that follow a contraction one after another, up to the last transpose, as
/// long as they keep its rows whole. Its kernel can store each row where those take it.
SmallVector<Operation *> findRowMoves(Operation *contraction);

} // namespace ingot

#endif
