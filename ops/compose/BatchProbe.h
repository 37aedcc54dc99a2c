// To prove that a graph takes any batch, it is imported with a batch whose size is a large prime,
// and larger than any that the runtime takes. A size that follows the batch then shows itself as a
// multiple of that prime.

#ifndef INGOT_OPS_COMPOSE_BATCHPROBE_H
#define INGOT_OPS_COMPOSE_BATCHPROBE_H

#include "ops/base/Expr.h"

namespace ingot {

/// Whether `b` builds such a probe, in which `number` grows with the batch.
bool followsBatch(ExprBuilder &b, int64_t number);
/// For a node that would act otherwise if `number` were another. Fails a probe if it could be.
void dependOnNumber(ExprBuilder &b, int64_t number);
/// The same for a slice of an axis of `size`, since its bounds are clamped to that.
void dependOnBounds(ExprBuilder &b, int64_t size, int64_t start, int64_t end);

} // namespace ingot

#endif
