// To prove that a graph takes any batch, it is imported with a batch whose size is a large prime.
// A size that follows the batch then shows itself as a multiple of that prime.

#ifndef INGOT_OPS_COMPOSE_BATCHPROBE_H
#define INGOT_OPS_COMPOSE_BATCHPROBE_H

#include "ops/base/Expr.h"

namespace ingot {

/// The proof is for the batches up to this size, from which on the end of a slice means "all".
constexpr int64_t largestProvedBatch = INT32_MAX;

/// Whether `b` builds such a probe, in which `number` grows with the batch.
bool followsBatch(ExprBuilder &b, int64_t number);
/// For a node that would act otherwise if `number` were another. Fails a probe if it could be.
void dependOnNumber(ExprBuilder &b, int64_t number);
/// The same for a slice of an axis of `size`, since its bounds are clamped to that.
void dependOnBounds(ExprBuilder &b, int64_t size, int64_t start, int64_t end);

} // namespace ingot

#endif
