// The scalars that training reports.

#ifndef INGOT_OPS_COMPOSE_LOSSES_H
#define INGOT_OPS_COMPOSE_LOSSES_H

#include "ops/base/Expr.h"

namespace ingot {

Expr meanOfAll(Expr x);

/// The mean cross-entropy and the accuracy, over the labels that are not `ignored`. `logP` is
/// [samples, classes, positions] and `label` [samples, 1, positions]. A run that computes them
/// fails unless each label is a class.
SmallVector<Value, 2> measureClasses(Expr logP, Expr label, std::optional<double> ignored = {});

/// The mean cross-entropy, for a `target` of the same shape.
Expr measureDistribution(Expr logP, Expr target);

} // namespace ingot

#endif
