// The step `infer`, which gives every value a device, a shape and a type.

#ifndef INGOT_PASSES_INFER_PASSES_H
#define INGOT_PASSES_INFER_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/infer/Passes.h.inc"

} // namespace ingot

#endif
