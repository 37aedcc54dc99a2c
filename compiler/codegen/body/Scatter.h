// The two steps of a scatter into the memory at `table`, for either back end to put loops around.

#ifndef INGOT_COMPILER_CODEGEN_BODY_SCATTER_H
#define INGOT_COMPILER_CODEGEN_BODY_SCATTER_H

#include "compiler/codegen/body/BodyBuilder.h"
#include "ops/dialect/Ops.h"

namespace ingot {

/// Gives the element at `at` the value that it has before any update.
inline void startScatter(BodyBuilder &b, ScatterOp op, Value table, ArrayRef<Index> at) {
  DType type = dtypeOf(op.getType());
  b.store(table, type, linearize(at, sizesOf(op)),
          op.getTable() ? b.read(op.getTable(), at) : b.real(type, 0));
}

/// Puts the update at `at` into `row`.
inline void applyUpdate(BodyBuilder &b, ScatterOp op, Value table, ArrayRef<Index> at,
                        const Index &row) {
  DType type = dtypeOf(op.getType());
  Index position = linearize({at[0], row, at[2]}, sizesOf(op));
  Value update = b.read(op.getUpdates(), at);
  if (!op.getOverwrites())
    update = b.combine(op.getKind(), type, b.load(table, type, position), update);
  b.store(table, type, position, update);
}

} // namespace ingot

#endif
