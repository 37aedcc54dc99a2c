// Works out the sizes of a run from the shapes of its inputs.

#ifndef INGOT_RUNTIME_CORE_RANGES_H
#define INGOT_RUNTIME_CORE_RANGES_H

#include "runtime/include/Abi.h"

namespace ingot::runtime {

/// All that decides the sizes of a run.
struct Given {
  /// Of a cache's output.
  int64_t lengthOf(int64_t output) const;

  /// One for each input; if null, all are left open.
  const ingot_shape *shapes;
  /// If null, the caches are empty.
  const ingot_state *state = nullptr;
};

/// The first reason why shapes do not fit a variant.
struct Misfit {
  /// In the order in which they are looked for.
  enum class Kind : uint8_t {
    Rank,
    /// A cache holds more than its range allows.
    Full,
    /// A size is outside its range.
    Range,
    /// No shape was given that has this dimension.
    Open,
    /// A size is not what the dimensions make it.
    Tie,
    /// Two caches that share a dimension differ in length.
    Uneven,
    /// The run would add more to a cache than it has room for.
    Overflow,
    Requirement,
    None
  };

  explicit operator bool() const { return kind != Kind::None; }

  Kind kind = Kind::None;
  /// The number of the input, cache, dimension or requirement.
  int64_t index = 0, axis = 0;
};

/// Whether what is `given` fits `variant`; with `anyBatch`, but for the size of the batch. If it
/// has ranges, this fills `sizes` up to the first slot of its steps.
Misfit match(const ingot_program &program, const abi::Variant &variant, Given given, bool anyBatch,
             int64_t *sizes);

/// The first cache that has no room for a run of `variant`, whatever else is wrong with its shapes.
Misfit findFullCache(const ingot_program &program, const abi::Variant &variant, Given given,
                     int64_t *sizes);

/// Fills the rest.
void deriveSizesOfSteps(const abi::Ranges &ranges, int64_t *sizes);

/// Takes the `count` that a step has measured, and derives the sizes that follow from it.
ingot_status takeMeasure(const abi::Ranges *ranges, const abi::Control &control, int64_t count,
                         int64_t *sizes);

/// The sizes that `variant` takes for an axis; with `anyBatch`, also by running a batch in parts.
ingot_range rangeOf(const ingot_program &program, const abi::Variant &variant, int64_t tensor,
                    int64_t axis, bool anyBatch);

} // namespace ingot::runtime

#endif
