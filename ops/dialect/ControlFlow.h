// What loops and measured sizes mean for the order of a graph's ops.

#ifndef INGOT_OPS_DIALECT_CONTROLFLOW_H
#define INGOT_OPS_DIALECT_CONTROLFLOW_H

#include "ops/dialect/Ops.h"

namespace ingot {

/// Whether `block` has a loop, or measures a size.
bool hasControlFlow(Block &block);
/// The dimensions that the data decides, in the order in which they are measured.
SmallVector<Dimension> listMeasuredDimensions(Block &block);
/// The names of those that the types and attributes of `op`, or of the ops in it, hold.
SmallVector<std::string> listDimensionsUsedBy(Operation *op);

/// The ops that must run before another: the producers of its operands, and those that measure its
/// sizes.
class Prerequisites {
public:
  explicit Prerequisites(Block &block);
  SmallVector<Operation *> of(Operation *op) const;

private:
  llvm::StringMap<Operation *> measures;
};

/// For each op in a loop's body, the innermost such loop. A `repeat` lies where its loop does.
using Nesting = DenseMap<Operation *, LoopOp>;
/// By where the ops stand.
Nesting findNestingByPlace(Block &block);
/// By what they depend on, wherever a rewrite has put them.
Nesting findNestingByDependence(Block &block);
/// Moves the ops so that those two agree, and all that an op needs comes before it.
void orderByDependence(Block &block);

} // namespace ingot

#endif
