// The part of the step `select` that decides how weights are stored, on any device.

#ifndef INGOT_PASSES_SELECT_COMMON_PASSES_H
#define INGOT_PASSES_SELECT_COMMON_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/select/common/Passes.h.inc"

} // namespace ingot

#endif
