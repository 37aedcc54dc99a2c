// To prove that a graph takes any batch, it is imported with a batch whose size is a large prime,
// and larger than any that the runtime takes. A size that follows the batch then shows itself as a
// multiple of that prime, whatever else in it varies.

#ifndef INGOT_OPS_COMPOSE_BATCHPROBE_H
#define INGOT_OPS_COMPOSE_BATCHPROBE_H

#include "ops/base/Expr.h"

namespace ingot {

bool isProbe(ExprBuilder &b);
/// Whether `b` builds such a probe, in which `number` grows with the batch.
bool followsBatch(ExprBuilder &b, const Size &number);
/// For a node that would act otherwise if `number` were another. Fails a probe if it could be.
void dependOnNumber(ExprBuilder &b, const Size &number);
/// The same for a slice of an axis of `size`, since its bounds are clamped to that.
void dependOnBounds(ExprBuilder &b, const Size &size, const Size &start, const Size &end);

} // namespace ingot

#endif
