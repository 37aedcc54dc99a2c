// The `plan` dialect: what is left of a graph once every value has an address.

#ifndef INGOT_OPS_PLAN_PLAN_H
#define INGOT_OPS_PLAN_PLAN_H

#include "ops/dialect/Sizes.h"

#include "ops/plan/Dialect.h.inc"

#define GET_OP_CLASSES
#include "ops/plan/Ops.h.inc"

namespace ingot::plan {

/// Where a buffer or view lies: `offset` bytes into `root`.
struct Extent {
  BufferOp root;
  int64_t offset = 0;
  int64_t bytes = 0;

  /// Whether both may be the same memory, which some step writes.
  bool overlaps(Extent other) const;
};

/// `root` is null if `buffer` does not come from a `plan.buffer`.
Extent getExtent(Value buffer);

/// The dimensions that the steps of `plan` measure, in order.
SmallVector<Dimension> listMeasuredDimensions(func::FuncOp plan);

/// The GPU or the network that does a step; null if the host does it, at once.
DeviceAttr getQueue(Operation *step);

} // namespace ingot::plan

#endif
