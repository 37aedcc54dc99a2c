// The reference interpreter: slow, plain, and independent of every back end.

#ifndef INGOT_OPS_INTERPRETER_INTERPRETER_H
#define INGOT_OPS_INTERPRETER_INTERPRETER_H

#include "ops/base/Tensor.h"

namespace ingot {

/// Evaluates the ops of `block` on `arguments` and returns the operands of its terminator.
/// Fails, with a diagnostic, on an op that has no reference meaning, or whose sizes vary: see
/// `specialize`. It lets go of each tensor after its last use.
FailureOr<SmallVector<Tensor>> interpret(Block &block, SmallVector<Tensor> arguments);

} // namespace ingot

#endif
