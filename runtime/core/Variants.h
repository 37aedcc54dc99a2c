// Finds the compiled code for the shapes of a run.

#ifndef INGOT_RUNTIME_CORE_VARIANTS_H
#define INGOT_RUNTIME_CORE_VARIANTS_H

#include "runtime/include/Abi.h"

namespace ingot::runtime {

struct Selection {
  const abi::Variant *variant = nullptr;
  /// 0 if the shapes are the variant's own. Otherwise they hold a batch of this size, and the
  /// variant is the smallest of those that can run a part of it.
  int64_t batchSize = 0;

  /// A variant's `amount` of a tensor, such as its bytes, for the whole batch.
  int64_t scale(int64_t tensor, int64_t amount) const {
    return batchSize > 0 && variant->tensors[tensor].isBatched
               ? amount / variant->batchSize * batchSize
               : amount;
  }
};

/// Null `shapes` select the first variant.
ingot_status select(const ingot_program &program, const ingot_shape *shapes, Selection &selection);

/// The largest variant that can run at most `batchSize` samples of a batch of `shapes`; null if
/// none can.
const abi::Variant *findLargest(const ingot_program &program, const ingot_shape *shapes,
                                int64_t batchSize);

/// The shape of an input or output.
ingot_shape shapeOf(const Selection &selection, int64_t tensor);

} // namespace ingot::runtime

#endif
