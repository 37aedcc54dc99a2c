// Works out the sizes of a run from the shapes of its inputs.

#ifndef INGOT_RUNTIME_CORE_RANGES_H
#define INGOT_RUNTIME_CORE_RANGES_H

#include "runtime/include/Abi.h"

namespace ingot::runtime {

/// The first reason why shapes do not fit a variant.
struct Misfit {
  /// In the order in which they are looked for.
  enum class Kind : uint8_t {
    Rank,
    /// A size is outside its range.
    Range,
    /// No shape was given that has this dimension.
    Open,
    /// A size is not what the dimensions make it.
    Tie,
    Requirement,
    None
  };

  explicit operator bool() const { return kind != Kind::None; }

  Kind kind = Kind::None;
  /// The number of the input, dimension or requirement.
  int64_t index = 0, axis = 0;
};

/// Whether `shapes` fit `variant`; with `anyBatch`, but for the size of the batch. If it has
/// ranges, this fills `sizes` up to the first slot of its steps. Null `shapes` are all left open.
Misfit match(const ingot_program &program, const abi::Variant &variant, const ingot_shape *shapes,
             bool anyBatch, int64_t *sizes);

/// Fills the rest.
void deriveSizesOfSteps(const abi::Ranges &ranges, int64_t *sizes);

/// The sizes that `variant` takes for an axis; with `anyBatch`, also by running a batch in parts.
ingot_range rangeOf(const ingot_program &program, const abi::Variant &variant, int64_t tensor,
                    int64_t axis, bool anyBatch);

} // namespace ingot::runtime

#endif
