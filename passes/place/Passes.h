// The step `place`, which copies values between devices.

#ifndef INGOT_PASSES_PLACE_PASSES_H
#define INGOT_PASSES_PLACE_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/place/Passes.h.inc"

} // namespace ingot

#endif
