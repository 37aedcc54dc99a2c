// Comparing a compiled model with the reference interpreter.

#ifndef INGOT_COMPILER_HOST_REFERENCE_H
#define INGOT_COMPILER_HOST_REFERENCE_H

#include "ops/base/Tensor.h"

namespace ingot {

/// Interprets @main of `graph`, and names the results as a compiled model does. Arguments come
/// from `inputs`, or else from `weights`.
FailureOr<NamedTensors> runReference(ModuleOp graph, const NamedTensors &inputs,
                                     const NamedTensors &weights, uint64_t seed);

struct Difference {
  /// The largest error as a share of the largest finite expected magnitude. Infinite where
  /// integers, infinities or NaNs disagree.
  double error = 0;
  /// That element and its two values, in words.
  std::string worst;
};

/// Among the finite elements.
double largestMagnitude(const Tensor &tensor);

/// Magnitudes below `leastScale` count as that.
Difference measureDifference(const Tensor &actual, const Tensor &expected, double leastScale = 0);

} // namespace ingot

#endif
