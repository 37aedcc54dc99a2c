// The step `hoist`, which parts the work on weights from the work of a run.

#ifndef INGOT_PASSES_HOIST_PASSES_H
#define INGOT_PASSES_HOIST_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/hoist/Passes.h.inc"

} // namespace ingot

#endif
