// The step `fuse`, which groups ops into kernels.

#ifndef INGOT_PASSES_FUSE_PASSES_H
#define INGOT_PASSES_FUSE_PASSES_H

#include "ops/dialect/Signature.h"
#include "ops/plan/Plan.h"

#include "mlir/Pass/Pass.h"

namespace ingot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "passes/fuse/Passes.h.inc"

} // namespace ingot

#endif
