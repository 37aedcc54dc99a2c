#include "ops/plan/Plan.h"

#include "ops/plan/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "ops/plan/Ops.cpp.inc"

namespace ingot::plan {

void PlanDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ops/plan/Ops.cpp.inc"
      >();
}

Extent getExtent(Value buffer) {
  Extent extent{.bytes = byteSizeOf(buffer.getType())};
  while (auto view = buffer.getDefiningOp<ViewOp>()) {
    extent.offset += view.getOffsetAttr().getInt();
    buffer = view.getParent();
  }
  extent.root = buffer.getDefiningOp<BufferOp>();
  return extent;
}

} // namespace ingot::plan
