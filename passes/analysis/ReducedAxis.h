// The axis that softmax and the norms reduce, and then stretch the result along again.

#ifndef INGOT_PASSES_ANALYSIS_REDUCEDAXIS_H
#define INGOT_PASSES_ANALYSIS_REDUCEDAXIS_H

#include "ops/base/Support.h"

namespace ingot {

/// The middle axis of a tensor that is seen as [any, length, stride].
struct ReducedAxis {
  Size length, stride;

  bool operator==(const ReducedAxis &) const = default;
};

/// That of the operand, if `op` reduces neighbouring axes and nothing else.
std::optional<ReducedAxis> findReducedAxis(Operation *op);
/// That of the result, if `op` broadcasts along neighbouring axes and nothing else.
std::optional<ReducedAxis> findStretchedAxis(Operation *op);
/// Whether `op` reduces `axis`, or follows such a reduction by a few elementwise steps.
bool followsReduction(Operation *op, ReducedAxis axis);

} // namespace ingot

#endif
