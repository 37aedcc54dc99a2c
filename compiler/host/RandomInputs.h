// Inputs for a check or a benchmark that was given none.

#ifndef INGOT_COMPILER_HOST_RANDOMINPUTS_H
#define INGOT_COMPILER_HOST_RANDOMINPUTS_H

#include "ops/base/Tensor.h"
#include "ops/dialect/Sizes.h"

namespace ingot {

/// From `least` to `most`, both included.
struct IntegerRange {
  int64_t least = 0, most = 1;
};
using IntegerRanges = std::map<std::string, IntegerRange>;

/// What each integer argument of `main` may plausibly hold: any row of the tables that it indexes,
/// 0 or 1 if it may be a mask, and otherwise large numbers of both signs.
IntegerRanges guessIntegerRanges(func::FuncOp main, const DimensionValues &dimensions = {});
/// Brings them closer to 0 and 1, for a graph that refuses them. False if they are there already.
bool narrowRanges(IntegerRanges &ranges);

/// Gives every tensor seeded values: floats in [-1, 1), and integers in their ranges.
void fillRandomly(NamedTensors &tensors, uint64_t seed, const IntegerRanges &ranges);

} // namespace ingot

#endif
