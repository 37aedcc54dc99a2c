// A graph may compute with the size of its batch, and that arithmetic is gone once the graph
// is imported. So a probe checks it on the way: every number and every size must either be the same
// for all batches, or be a fixed multiple of the batch.
#ifndef INGOT_COMPILER_FRONTEND_EAGER_BATCHPROOF_H
#define INGOT_COMPILER_FRONTEND_EAGER_BATCHPROOF_H

#include "compiler/frontend/eager/Number.h"

namespace ingot {

/// Whether that holds for the result of `op`, given that it does for these values of its operands.
bool keepsProportion(Operation *op, ArrayRef<Tensor> operands, int64_t batch);
/// The same for one element, where other sizes vary too. Of a gather or a scatter it takes the
/// index.
bool keepsProportion(Operation *op, ArrayRef<Number> operands, int64_t batch);

} // namespace ingot

#endif
