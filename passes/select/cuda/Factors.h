// The types in which a GPU multiplies, and how it stores weights.

#ifndef INGOT_PASSES_SELECT_CUDA_FACTORS_H
#define INGOT_PASSES_SELECT_CUDA_FACTORS_H

#include "ops/base/Expr.h"

namespace ingot::cuda {

/// f16 or bf16, if `value` has that type, or has only been rearranged since it was widened from it.
std::optional<DType> findHalfType(Value value);
/// `x` as `type`. What was widened from that type is read where it came from.
Expr narrow(Expr x, DType type);

/// The narrowest type that the operands of a contraction may be given. Bytes count as i8.
DType chooseFactorType(Operation *contraction);
/// Whether a result of `type` would do for the contraction, which is rounded to it anyway.
bool mayRoundResult(Operation *contraction, DType type);

/// Whether `value` may lie at any offset inside another tensor.
bool mayBeMisaligned(Value value);

} // namespace ingot::cuda

#endif
