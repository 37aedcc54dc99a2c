// Finds the compiled code for the shapes of a run.

#ifndef INGOT_RUNTIME_CORE_VARIANTS_H
#define INGOT_RUNTIME_CORE_VARIANTS_H

#include "runtime/core/Program.h"
#include "runtime/core/Ranges.h"

namespace ingot::runtime {

struct Choice {
  const abi::Variant *variant = nullptr;
  /// 0 if the shapes are the variant's own. Otherwise they hold a batch of this size, and the
  /// variant is the smallest of those that can run a part of it.
  int64_t batchSize = 0;
};

/// A choice, with the sizes that it has.
struct Selection : Choice {
  /// A variant's `amount` of a tensor, such as its bytes, for the whole batch.
  int64_t scale(int64_t tensor, int64_t amount) const {
    return batchSize > 0 && variant->tensors[tensor].isBatched
               ? amount / variant->batchSize * batchSize
               : amount;
  }

  /// For one run of the variant.
  int64_t partBytesOf(int64_t tensor) const {
    return ranges ? sizes[ranges->tensors[tensor].bytes] : variant->tensors[tensor].info.bytes;
  }
  int64_t bytesOf(int64_t tensor) const { return scale(tensor, partBytesOf(tensor)); }

  /// Null if the variant's sizes are fixed.
  const abi::Ranges *ranges = nullptr;
  /// Its table of sizes, at least as far as `match` fills it.
  int64_t *sizes = nullptr;
};

/// Calls `use` with an empty selection, whose sizes have room on the stack.
template <typename Use>
ingot_status withSelection(const ingot_program &program, Use use) {
  const abi::Extension *extension = extensionOf(program);
  size_t bytes = extension ? extension->slotsToChoose * sizeof(int64_t) : 0;
  Selection selection{.sizes = static_cast<int64_t *>(__builtin_alloca(bytes))};
  return use(selection);
}

/// Prefers a variant with exactly these shapes, then the first whose ranges hold them, and then one
/// that can run a part of the batch.
ingot_status select(const ingot_program &program, Given given, Selection &selection);

/// Selects the largest variant that can run at most `batchSize` samples of a batch of `shapes`, or
/// else `fallback`.
void selectPart(const ingot_program &program, const ingot_shape *shapes, int64_t batchSize,
                const abi::Variant &fallback, Selection &part);

/// The shape of an input or output.
ingot_shape shapeOf(const Selection &selection, int64_t tensor);

} // namespace ingot::runtime

#endif
