#ifndef INGOT_COMPILER_TRAIN_INITIALIZER_H
#define INGOT_COMPILER_TRAIN_INITIALIZER_H

#include "ops/base/Tensor.h"
#include "ops/dialect/Dialect.h"

namespace ingot {

/// A first value for an argument of a graph, by the end of its name as in MXNet: ones for a scale
/// or a variance, zeros for a bias or a mean, and otherwise Glorot's uniform distribution.
Tensor initializeWeight(BlockArgument weight, uint64_t seed);

} // namespace ingot

#endif
