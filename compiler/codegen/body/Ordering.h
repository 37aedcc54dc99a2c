// What sorting and non-maximum suppression compare, for either back end to put loops around.

#ifndef INGOT_COMPILER_CODEGEN_BODY_ORDERING_H
#define INGOT_COMPILER_CODEGEN_BODY_ORDERING_H

#include "compiler/codegen/body/BodyBuilder.h"
#include "ops/dialect/Ops.h"

namespace ingot {

/// i32, or i64 for keys of 64 bits.
DType rankTypeOf(ArgsortOp op);
/// A signed integer that is the less the earlier the key at `at` comes. NaN is the largest key, and
/// both zeros are alike.
Value readRank(BodyBuilder &b, ArgsortOp op, ArrayRef<Index> at);

/// Whether box `i` of a list, if it survives, removes a later box `j`.
Value removesBox(BodyBuilder &b, NmsOp op, const Index &list, const Index &i, const Index &j);

} // namespace ingot

#endif
