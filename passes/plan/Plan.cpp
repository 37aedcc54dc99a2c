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
    if (buffer)
      return buffer;
    Type type = storage.value.getType();
    if (storage.room)
      type = withSizes(type, *storage.room / byteSizeOf(dtypeOf(type)));
    return buffer = plan::BufferOp::create(b, storage.value.getLoc(), makeBufferType(type),
                                           storage.space, storage.at, getDevice(storage.value),
                                           storage.room.has_value());
  }

  void copyIntoRooms(LoopOp loop, ValueRange values, Location loc) {
    for (auto [value, room] : llvm::zip(values, memory.rooms.at(loop))) {
      if (memory.addresses.at(value).storage == room)
        continue;
      Value source = bufferOf(value), whole = bufferOf(*room);
      plan::CopyOp::create(b, loc, source,
                           plan::ViewOp::create(b, loc, bufferType(value), whole, 0));
    }
  }

  SmallVector<Value> listsOf(LoopOp loop) {
    return llvm::map_to_vector(llvm::drop_begin(memory.rooms.at(loop), loop.getInitial().size()),
                               [&](Storage *room) { return bufferOf(*room); });
  }

  void writeControl(Operation *step) {
    Location loc = step->getLoc();
    if (auto op = dyn_cast<MeasureOp>(step)) {
      plan::MeasureOp::create(b, loc, bufferOf(op.getCount()), op.getName(), op.getLeast(),
                              op.getMost(), op.getMessage(), op.getSlacksAttr(), op.getNeeds());
      return;
    }
    auto repeat = dyn_cast<RepeatOp>(step);
    LoopOp loop = repeat ? repeat.getLoop() : cast<LoopOp>(step);
    Value goes = bufferOf(repeat ? repeat.getGoes() : loop.getGoes());
    Value count = bufferOf(loop.getCount()), counter = bufferOf(loop.getResult());
    if (!repeat) {
      copyIntoRooms(loop, loop.getInitial(), loc);
      plan::LoopOp::create(b, loc, goes, count, counter, listsOf(loop), loop.getLimit());
      return;
    }
    for (auto [row, list] : llvm::zip(repeat.getRows(), listsOf(loop)))
      plan::AppendOp::create(b, loc, bufferOf(row), counter, list);
    copyIntoRooms(loop, repeat.getNext(), loc);
    plan::RepeatOp::create(b, loc, goes, count, counter);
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

  /// The host goes on counting, and would have to wait for an ordinary copy.
  static bool bringsCounterToGpu(Operation *copy) {
    return getDevice(copy).isGpu() &&
           llvm::isa_and_nonnull<LoopOp, RepeatOp>(copy->getOperand(0).getDefiningOp());
  }

  void writeStep(Operation *step) {
    if (step->hasTrait<IsControl>())
      return writeControl(step);
    auto toBuffer = [&](Value value) { return bufferOf(value); };
    auto inputs = llvm::map_to_vector(step->getOperands(), toBuffer);
    auto outputs = llvm::map_to_vector(step->getResults(), toBuffer);
    if (auto kernel = dyn_cast<KernelOp>(step))
      plan::LaunchOp::create(b, step->getLoc(), outliner.outline(kernel).getName(), getDevice(step),
                             inputs, outputs);
    else if (isa<AllReduceOp>(step))
      plan::AllReduceOp::create(b, step->getLoc(), inputs[0], outputs[0]);
    else
      plan::CopyOp::create(b, step->getLoc(), inputs[0], outputs[0], bringsCounterToGpu(step));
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
