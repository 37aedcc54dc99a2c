#include "passes/plan/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_INSERTWAITSPASS
#include "passes/plan/Passes.h.inc"

namespace {

struct Touch {
  plan::Extent extent;
  bool writes;

  bool conflictsWith(const Touch &other) const {
    return (writes || other.writes) && extent.overlaps(other.extent);
  }
};

SmallVector<Touch> findTouches(Operation *step) {
  auto launch = dyn_cast<plan::LaunchOp>(step);
  size_t reads = launch ? launch.getInputs().size() : 1;
  SmallVector<Touch> touches;
  for (Value buffer : step->getOperands())
    touches.push_back({plan::getExtent(buffer), touches.size() >= reads});
  return touches;
}

/// Needs: a plan with all its addresses.
/// Leaves: a wait before each step that reads what another queue may still be writing, or writes
/// what it may still be using. Reused memory counts like any other, and no wait comes earlier than
/// it must.
struct InsertWaitsPass final : impl::InsertWaitsPassBase<InsertWaitsPass> {
  void runOnOperation() override {
    if (getOperation().getName() != planName)
      return;
    llvm::MapVector<DeviceAttr, std::vector<Touch>> pending;
    for (Operation &step : getOperation().front()) {
      if (!isa<plan::LaunchOp, plan::CopyOp, plan::AllReduceOp>(step))
        continue;
      SmallVector<Touch> touches = findTouches(&step);
      auto conflicts = [&](const Touch &earlier) {
        return llvm::any_of(touches, [&](const Touch &own) { return own.conflictsWith(earlier); });
      };
      DeviceAttr queue = plan::getQueue(&step);
      for (auto &[other, earlier] : pending) {
        if (other == queue || llvm::none_of(earlier, conflicts))
          continue;
        OpBuilder b(&step);
        plan::WaitOp::create(b, step.getLoc(), other);
        earlier.clear();
      }
      if (queue)
        llvm::append_range(pending[queue], touches);
    }
  }
};

} // namespace
} // namespace ingot
