#ifndef INGOT_COMPILER_CODEGEN_CUDA_DIALECT_H
#define INGOT_COMPILER_CODEGEN_CUDA_DIALECT_H

#include "ops/dialect/Dialect.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "compiler/codegen/cuda/Dialect.h.inc"

#define GET_OP_CLASSES
#include "compiler/codegen/cuda/Ops.h.inc"

namespace ingot::cuda {

/// On a kernel's function: the threads in each of its blocks.
constexpr llvm::StringLiteral threadsAttr = "cuda.threads";
/// On its arguments: the kernel does not write through it; no other one reaches its memory.
constexpr llvm::StringLiteral constAttr = "cuda.const", restrictAttr = "cuda.restrict";

} // namespace ingot::cuda

#endif
