#ifndef INGOT_OPS_COMPOSE_NORMALIZATION_H
#define INGOT_OPS_COMPOSE_NORMALIZATION_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// To a mean of 0 and a variance of 1 over `axes`; if `uncentred`, to a mean square of 1.
Expr standardize(Expr x, ArrayRef<int64_t> axes, double epsilon, bool uncentred = false);
/// `scale` and `shift` have a number for each position of `axis`.
Expr scaleAndShift(Expr x, Expr scale, Expr shift, int64_t axis);

/// Divides each element by `(bias + alpha * mean)^beta`, where the mean is that of the squares of
/// `size` neighbours along the last axis.
Expr localResponseNorm(Expr x, int64_t size, double alpha, double beta, double bias);

} // namespace ingot

#endif
