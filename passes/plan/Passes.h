// The step `plan`, which orders the kernels and lays out memory.

#ifndef INGOT_PASSES_PLAN_PASSES_H
#define INGOT_PASSES_PLAN_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/plan/Passes.h.inc"

} // namespace ingot

#endif
