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
  Extent extent{.bytes = mostBytesOf(buffer.getType())};
  while (auto view = buffer.getDefiningOp<ViewOp>()) {
    extent.offset += view.getOffsetAttr().getInt();
    buffer = view.getParent();
  }
  extent.root = buffer.getDefiningOp<BufferOp>();
  // A view of a buffer whose sizes vary is all of it, whatever the bounds of its own sizes give.
  if (hasVaryingSize(buffer.getType()))
    extent.bytes = mostBytesOf(buffer.getType());
  return extent;
}

bool Extent::overlaps(Extent other) const {
  auto isResult = [](BufferOp buffer) {
    return buffer.getSpace() == Space::Output || buffer.getSpace() == Space::Previous;
  };
  BufferOp own = root;
  int64_t distance = other.offset - offset;
  if (own.getSpace() == Space::Arena && other.root.getSpace() == Space::Arena)
    distance += other.root.getAtAttr().getInt() - own.getAtAttr().getInt();
  else if (!isResult(own) || !isResult(other.root) || own.getAt() != other.root.getAt())
    return false;
  return own.getDevice() == other.root.getDevice() &&
         std::max<int64_t>(distance, 0) < std::min(bytes, distance + other.bytes);
}

SmallVector<Dimension> listMeasuredDimensions(func::FuncOp plan) {
  SmallVector<Dimension> all;
  for (MeasureOp op : plan.getOps<MeasureOp>())
    if (!op.getName().empty())
      all.push_back({op.getName().str(), op.getLeastAttr().getInt(), op.getMostAttr().getInt()});
  return all;
}

DeviceAttr getQueue(Operation *step) {
  if (isa<AllReduceOp>(step))
    return DeviceAttr::get(step->getContext(), DeviceKind::Network, 0);
  if (isa<LoopOp>(step))
    return {};
  for (Value buffer : step->getOperands())
    if (DeviceAttr device = getExtent(buffer).root.getDevice(); device.isGpu())
      return device;
  return {};
}

} // namespace ingot::plan
