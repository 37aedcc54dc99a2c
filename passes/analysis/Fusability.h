#ifndef INGOT_PASSES_ANALYSIS_FUSABILITY_H
#define INGOT_PASSES_ANALYSIS_FUSABILITY_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// Whether generated code can compute `op` in one kernel with other ops.
bool isFusable(Operation *op);
/// Whether `op` is a generated contraction, or its only reader by way of a few elementwise `steps`.
bool isEpilogue(Operation *op, int steps = 8);

} // namespace ingot

#endif
