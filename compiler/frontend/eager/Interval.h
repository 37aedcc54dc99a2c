// Bounds on the numbers in a tensor that the data decides.

#ifndef INGOT_COMPILER_FRONTEND_EAGER_INTERVAL_H
#define INGOT_COMPILER_FRONTEND_EAGER_INTERVAL_H

#include "ops/dialect/Ops.h"

#include <cmath>

namespace ingot {

/// Ignores NaN, and integers that wrap. A run checks every bound that is taken from it.
struct Interval {
  double least = -HUGE_VAL, most = HUGE_VAL;
};

Interval findInterval(Value value);

} // namespace ingot

#endif
