// The step `simplify`, which rewrites the graph, alike for every device.

#ifndef INGOT_PASSES_SIMPLIFY_PASSES_H
#define INGOT_PASSES_SIMPLIFY_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/simplify/Passes.h.inc"

} // namespace ingot

#endif
