// The part of the step `select` that chooses algorithms, layouts and tiles for CPUs.

#ifndef INGOT_PASSES_SELECT_CPU_PASSES_H
#define INGOT_PASSES_SELECT_CPU_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/select/cpu/Passes.h.inc"

} // namespace ingot::cpu

#endif
