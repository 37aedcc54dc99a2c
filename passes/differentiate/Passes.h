// The step `differentiate`, which adds a loss, gradients and updates.

#ifndef INGOT_PASSES_DIFFERENTIATE_PASSES_H
#define INGOT_PASSES_DIFFERENTIATE_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/differentiate/Passes.h.inc"

} // namespace ingot

#endif
