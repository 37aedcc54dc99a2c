// Puts graph ops in the forms that cuDNN and cuBLASLt take.

#ifndef INGOT_PASSES_SELECT_CUDA_LIBRARYOPS_H
#define INGOT_PASSES_SELECT_CUDA_LIBRARYOPS_H

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"

namespace ingot::cuda {

/// Whether cuDNN can compute `op`, which has this geometry, in every run.
bool suitsDnn(const ConvGeometry &g, Operation *op);

/// In these three a filter is [features, taps..., channels].
Expr convolveByDnn(Expr image, Expr filter, const ConvGeometry &g);
Expr findImageByDnn(Expr features, Expr filter, const ConvGeometry &g);
Expr findFilterByDnn(Expr image, Expr features, const ConvGeometry &g);

/// Null unless `op` is an activation that cuDNN has, or ends the gradient of one.
Expr activateByDnn(ExprBuilder &b, Operation *op);

/// Lets the product take over the additions and the rounding that follow it, as far as cuBLASLt
/// can.
void absorbEpilogue(GemmOp op);

} // namespace ingot::cuda

#endif
