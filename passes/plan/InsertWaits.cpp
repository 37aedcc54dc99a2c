#include "passes/plan/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {

#define GEN_PASS_DEF_INSERTWAITSPASS
#include "passes/plan/Passes.h.inc"

namespace {

struct Touch {
  plan::Extent extent;
  bool writes;
  /// Null if the host does it, at once.
  DeviceAttr queue;

  bool conflictsWith(const Touch &other) const {
    return queue != other.queue && (writes || other.writes) && extent.overlaps(other.extent);
  }
};

SmallVector<Touch> findTouches(Operation *step) {
  SmallVector<Touch> touches;
  auto add = [&](ValueRange buffers, bool writes, DeviceAttr queue = {}) {
    for (Value buffer : buffers)
      touches.push_back({plan::getExtent(buffer), writes, queue});
  };
  auto addTransfer = [&](ValueRange sources, ValueRange targets) {
    add(sources, /*writes=*/false, plan::getQueue(step));
    add(targets, /*writes=*/true, plan::getQueue(step));
  };
  llvm::TypeSwitch<Operation *>(step)
      .Case([&](plan::LaunchOp op) { addTransfer(op.getInputs(), op.getOutputs()); })
      .Case([&](plan::AllReduceOp op) { addTransfer(op.getSource(), op.getTarget()); })
      .Case([&](plan::CopyOp op) {
        add(op.getSource(), /*writes=*/false, op.getAtOnce() ? nullptr : plan::getQueue(op));
        addTransfer({}, op.getTarget());
      })
      .Case([&](plan::AppendOp op) {
        add(op.getCounter(), /*writes=*/false);
        addTransfer(op.getRow(), op.getList());
      })
      .Case([&](plan::MeasureOp op) { add(op.getCount(), /*writes=*/false); })
      .Case<plan::LoopOp, plan::RepeatOp>([&](auto op) {
        add({op.getGoes(), op.getCount()}, /*writes=*/false);
        add(op.getCounter(), /*writes=*/true);
      });
  return touches;
}

/// Needs: a plan with all its addresses.
/// Leaves: a wait before each step that reads what another queue may still be writing, or writes
/// what it may still be using. Reused memory counts like any other, and no wait comes earlier than
/// it must.
struct InsertWaitsPass final : impl::InsertWaitsPassBase<InsertWaitsPass> {
  /// What each queue has been given since its last wait.
  using Pending = llvm::MapVector<DeviceAttr, std::vector<Touch>>;

  static void order(Operation *step, Pending &pending) {
    if (auto wait = dyn_cast<plan::WaitOp>(step))
      pending[wait.getDevice()].clear();
    SmallVector<Touch> touches = findTouches(step);
    auto conflicts = [&](const Touch &earlier) {
      return llvm::any_of(touches, [&](const Touch &own) { return own.conflictsWith(earlier); });
    };
    for (auto &[queue, earlier] : pending) {
      if (llvm::all_of(touches, [&](const Touch &own) { return own.queue == queue; }) ||
          llvm::none_of(earlier, conflicts))
        continue;
      OpBuilder b(step);
      plan::WaitOp::create(b, step->getLoc(), queue);
      earlier.clear();
    }
    for (const Touch &touch : touches)
      if (touch.queue)
        pending[touch.queue].push_back(touch);
  }

  /// Gives the `plan.repeat` or the terminator at which the steps end.
  static Operation *orderFrom(Operation *step, Pending &pending) {
    for (;; step = step->getNextNode()) {
      order(step, pending);
      if (isa<plan::RepeatOp, func::ReturnOp>(step))
        return step;
      if (!isa<plan::LoopOp>(step))
        continue;
      // A body follows itself, and may also be skipped.
      Pending before = pending;
      orderFrom(step->getNextNode(), pending);
      step = orderFrom(step->getNextNode(), pending);
      for (auto &[queue, touches] : before)
        llvm::append_range(pending[queue], touches);
    }
  }

  void runOnOperation() override {
    if (Pending pending; getOperation().getName() == planName)
      orderFrom(&getOperation().front().front(), pending);
  }
};

} // namespace
} // namespace ingot
