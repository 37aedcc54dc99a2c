#ifndef INGOT_COMPILER_CODEGEN_CUDA_PASSES_H
#define INGOT_COMPILER_CODEGEN_CUDA_PASSES_H

#include "mlir/Pass/Pass.h"

namespace ingot::cuda {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/codegen/cuda/Passes.h.inc"

} // namespace ingot::cuda

#endif
