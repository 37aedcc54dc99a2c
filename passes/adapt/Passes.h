// The step `adapt`, which changes a graph as `--state`, `--last` and `--weights` ask.

#ifndef INGOT_PASSES_ADAPT_PASSES_H
#define INGOT_PASSES_ADAPT_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/adapt/Passes.h.inc"

} // namespace ingot

#endif
