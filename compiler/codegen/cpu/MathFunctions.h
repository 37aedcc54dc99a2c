#ifndef INGOT_COMPILER_CODEGEN_CPU_MATHFUNCTIONS_H
#define INGOT_COMPILER_CODEGEN_CPU_MATHFUNCTIONS_H

#include "compiler/codegen/cpu/Intrinsics.h"

namespace ingot::cpu {

/// As those of `ElementBuilder`, for f32.
Value inlineSigmoid(Builder &b, Value x);
Value inlineNormalShare(Builder &b, Value x);

/// Replaces the `math` ops that LLVM would not vectorise or has no intrinsic for: by inline
/// code, within 6 units in the last place over the whole range, or for most on f64 by the C
/// library.
void expandMathFunctions(ModuleOp module);
/// For a CPU without fused multiply-add, on which LLVM would call the C library.
void splitMultiplyAdds(ModuleOp module);

} // namespace ingot::cpu

#endif
