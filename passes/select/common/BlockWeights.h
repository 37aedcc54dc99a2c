// What CPUs and GPUs share in keeping weights as codes in blocks.

#ifndef INGOT_PASSES_SELECT_COMMON_BLOCKWEIGHTS_H
#define INGOT_PASSES_SELECT_COMMON_BLOCKWEIGHTS_H

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"

namespace ingot {

/// Makes each gather of decoded weights on `kind` of device decode only the rows that it picks, and
/// replaces each product with such weights by what `multiply` gives. That takes the left operand as
/// f32 [rows, depth], padded to the length of the weights' rows.
LogicalResult keepWeightsInBlocks(func::FuncOp function, DeviceKind kind,
                                  function_ref<Expr(MatmulOp, Expr lhs, DecodeOp)> multiply);

} // namespace ingot

#endif
