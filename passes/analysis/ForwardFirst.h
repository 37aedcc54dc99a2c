#ifndef INGOT_PASSES_ANALYSIS_FORWARDFIRST_H
#define INGOT_PASSES_ANALYSIS_FORWARDFIRST_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// Moves the ops that are not `forward` after those that are, and keeps the order otherwise.
inline void runForwardFirst(func::FuncOp function, const DenseSet<Operation *> &forward) {
  Block &body = function.front();
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body.without_terminator())))
    if (!forward.contains(op))
      op->moveBefore(body.getTerminator());
}

} // namespace ingot

#endif
