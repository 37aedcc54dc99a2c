// The part of the step `select` that chooses algorithms and tiles for GPUs.

#ifndef INGOT_PASSES_SELECT_CUDA_PASSES_H
#define INGOT_PASSES_SELECT_CUDA_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot::cuda {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/select/cuda/Passes.h.inc"

} // namespace ingot::cuda

#endif
