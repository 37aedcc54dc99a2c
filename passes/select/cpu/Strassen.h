// One level of Strassen's algorithm (1969), which takes seven products of quarters for eight.

#ifndef INGOT_PASSES_SELECT_CPU_STRASSEN_H
#define INGOT_PASSES_SELECT_CPU_STRASSEN_H

#include "ops/base/Support.h"

namespace ingot::cpu {

/// `generated` is the tiled form of `layer`. Gives its product the schedule `strassen`, if that
/// saves more than its sums cost.
void considerStrassen(Operation *layer, Value generated);

} // namespace ingot::cpu

#endif
