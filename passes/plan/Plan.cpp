#include "passes/plan/KernelOutliner.h"
#include "passes/plan/MemoryPlan.h"
#include "passes/plan/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_PLANPASS
#include "passes/plan/Passes.h.inc"

namespace {

/// Writes a memory plan out in the `plan` dialect.
class PlanWriter {
public:
  PlanWriter(func::FuncOp main, const MemoryPlan &memory)
      : main(main), memory(memory), b(main), outliner(main) {}

  void write() {
    b.setInsertionPointAfter(main);
    auto function = func::FuncOp::create(b, main.getLoc(), planName, b.getFunctionType({}, {}));
    b.setInsertionPointToStart(function.addEntryBlock());
    for (const auto &[device, arena] : memory.arenas)
      plan::ArenaOp::create(b, main.getLoc(), device, arena.bytes, arena.peakLiveBytes);

    DenseSet<Operation *> forward = findForwardOps(main);
    auto isForward = [&](Operation *step) { return forward.contains(step); };
    const auto *backward = llvm::find_if_not(memory.steps, isForward);
    for (Operation *step : llvm::make_range(memory.steps.begin(), backward))
      writeStep(step);
    if (hasBackward(main))
      plan::BackwardOp::create(b, main.getLoc());
    for (Operation *step : llvm::make_range(backward, memory.steps.end()))
      writeStep(step);
    for (auto [value, output] : memory.lateCopies) {
      Value source = bufferOf(value);
      plan::CopyOp::create(b, value.getLoc(), source, bufferOf(*output));
    }
    func::ReturnOp::create(b, main.getLoc());
  }

private:
  static Type bufferType(Value value) { return makeBufferType(value.getType()); }

  Value bufferOf(const Storage &storage) {
    Value &buffer = wholeBuffers[&storage];
    if (!buffer)
      buffer = plan::BufferOp::create(b, storage.value.getLoc(), bufferType(storage.value),
                                      storage.space, storage.at, getDevice(storage.value));
    return buffer;
  }

  Value bufferOf(Value value) {
    Address address = memory.addresses.at(value);
    Value whole = bufferOf(*address.storage);
    if (whole.getType() == bufferType(value))
      return whole;
    Value &view = views[value];
    if (!view)
      view = plan::ViewOp::create(b, value.getLoc(), bufferType(value), whole, address.offset);
    return view;
  }

  void writeStep(Operation *step) {
    auto toBuffer = [&](Value value) { return bufferOf(value); };
    auto inputs = llvm::map_to_vector(step->getOperands(), toBuffer);
    auto outputs = llvm::map_to_vector(step->getResults(), toBuffer);
    if (auto kernel = dyn_cast<KernelOp>(step))
      plan::LaunchOp::create(b, step->getLoc(), outliner.outline(kernel).getName(), getDevice(step),
                             inputs, outputs);
    else if (isa<AllReduceOp>(step))
      plan::AllReduceOp::create(b, step->getLoc(), inputs[0], outputs[0]);
    else
      plan::CopyOp::create(b, step->getLoc(), inputs[0], outputs[0]);
  }

  func::FuncOp main;
  const MemoryPlan &memory;
  OpBuilder b;
  KernelOutliner outliner;
  DenseMap<const Storage *, Value> wholeBuffers;
  DenseMap<Value, Value> views;
};

/// Needs: a fused @main.
/// Leaves: a function for each distinct kernel, @plan, and @main as a declaration.
struct PlanPass final : impl::PlanPassBase<PlanPass> {
  using Base::Base;

  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>(mainName);
    if (!main || main.isDeclaration())
      return;
    FailureOr<MemoryPlan> memory = MemoryPlan::compute(main, reuse);
    if (failed(memory))
      return signalPassFailure();
    PlanWriter(main, *memory).write();
    main.eraseBody();
    main.setPrivate();
  }
};

} // namespace
} // namespace ingot
