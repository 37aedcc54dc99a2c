// Fourier transforms, as a few products with matrices that are hoisted.

#ifndef INGOT_OPS_COMPOSE_FOURIER_H
#define INGOT_OPS_COMPOSE_FOURIER_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// Transforms the last axis but one of `x`, whose last holds one or both parts of each number. An
/// inverse is divided by the length, and if it `isOneSided` gives only real parts.
Expr fourierTransform(Expr x, int64_t length, bool isInverse, bool isOneSided);

} // namespace ingot

#endif
