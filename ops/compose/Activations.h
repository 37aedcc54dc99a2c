// Activations that the dialect has no op for.

#ifndef INGOT_OPS_COMPOSE_ACTIVATIONS_H
#define INGOT_OPS_COMPOSE_ACTIVATIONS_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// Frameworks differ on which side's gradient a kink has.
enum class AtZero : uint8_t { AsBelow, AsAbove };

/// `x` above zero, and `slope * x` below it.
Expr leakyRelu(Expr x, Operand slope, AtZero atZero);
/// `x` above zero, and `alpha * expm1(x / width)` below it.
Expr elu(Expr x, double alpha, double width = 1);
Expr selu(Expr x, double alpha, double scale);
Expr hardSigmoid(Expr x, double slope, double offset);
/// `x * sigmoid(alpha * x)`
Expr swish(Expr x, double alpha);
Expr mish(Expr x);
Expr gelu(Expr x);
/// The approximation of GELU by `tanh`.
Expr tanhGelu(Expr x);

} // namespace ingot

#endif
