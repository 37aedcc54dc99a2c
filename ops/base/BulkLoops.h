// Loops over whole arrays, on all of the machine's cores. They prepare a model's weights.

#ifndef INGOT_OPS_BASE_BULKLOOPS_H
#define INGOT_OPS_BASE_BULKLOOPS_H

#include "ops/base/Support.h"

namespace ingot {

/// Calls `body` on ranges that cover [0, count), perhaps from several threads. Each item stands for
/// `elementsEach` elements of work.
void forRanges(int64_t count, int64_t elementsEach, function_ref<void(int64_t, int64_t)> body);

/// Copies the element at each index of `shape`, which is not empty. Strides count elements.
void copyStrided(ArrayRef<int64_t> shape, int64_t elementBytes, char *target,
                 ArrayRef<int64_t> targetStrides, const char *source,
                 ArrayRef<int64_t> sourceStrides);

} // namespace ingot

#endif
