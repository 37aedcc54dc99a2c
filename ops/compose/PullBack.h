#ifndef INGOT_OPS_COMPOSE_PULLBACK_H
#define INGOT_OPS_COMPOSE_PULLBACK_H

#include "ops/base/Expr.h"

namespace ingot {

/// The gradient for the argument of `forward` where that is `at`, given the one for its result. It
/// serves the operators with which frameworks spell their own backward passes.
Expr pullBack(function_ref<Expr(Expr)> forward, Expr at, Expr gradient);

} // namespace ingot

#endif
