#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/Requirements.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/infer/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_SETTLECONTROLFLOWPASS
#include "passes/infer/Passes.h.inc"

namespace {

/// Hands each requirement on a measured size to the last op that measures one of its dimensions.
void moveRequirements(func::FuncOp function) {
  llvm::StringMap<MeasureOp> measures;
  for (MeasureOp op : function.getOps<MeasureOp>())
    measures[op.getName()] = op;
  SmallVector<RequirementAttr> all = getRequirements(function);
  attr::requirements.remove(function);
  for (RequirementAttr requirement : all) {
    MeasureOp last;
    for (const Dimension &dimension : requirement.getSize().dimensions())
      if (MeasureOp op = measures.lookup(dimension.name);
          op && (!last || last->isBeforeInBlock(op)))
        last = op;
    if (!last) {
      addRequirement(function, requirement);
      continue;
    }
    Sizes slacks = last.getSlacks();
    slacks.push_back(requirement.getSize());
    if (requirement.getIsEquality())
      slacks.push_back(-requirement.getSize());
    SmallVector<Attribute> needs(last.getNeeds().getValue());
    needs.resize(slacks.size(), requirement.getMessage());
    last.setSlacks(slacks);
    last.setNeedsAttr(mlir::ArrayAttr::get(function.getContext(), needs));
  }
}

/// Ops with effects stay until this, such as those of a body that was only built on trial.
void eraseUnneeded(Block &block) {
  Prerequisites prerequisites(block);
  llvm::SetVector<Operation *> needed;
  needed.insert(block.getTerminator());
  for (size_t i = 0; i < needed.size(); ++i)
    needed.insert_range(prerequisites.of(needed[i]));
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (!needed.contains(&op))
      op.erase();
}

/// Makes the ops that must run where they stand depend on their loop.
class Pinning {
public:
  explicit Pinning(func::FuncOp function)
      : places(findNestingByPlace(function.front())), weights(findWeightOnlyValues(function)) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(function.front())))
      if (LoopOp loop = places.lookup(op); loop && !isa<RepeatOp, CarriedOp>(op))
        pin(op, loop);
  }

private:
  LoopOp branchAround(LoopOp loop) const {
    while (loop && !loop.getIsBranch())
      loop = places.lookup(loop);
    return loop;
  }

  Value inside(Value value, LoopOp loop, OpBuilder b) {
    Value &known = pinned[{value, loop}];
    if (!known)
      known = InsideOp::create(b, value.getLoc(), value.getType(), value, loop);
    return known;
  }

  void pin(Operation *op, LoopOp loop) {
    if (isa<MeasureOp, LoopOp, ExpectOp>(op)) {
      OpOperand &deciding = op->getOpOperand(isa<ExpectOp>(op) ? 1 : 0);
      deciding.set(inside(deciding.get(), loop, OpBuilder(op)));
      return;
    }
    // What a branch needs of the sizes holds only if it is taken, so none of its work may run else.
    LoopOp branch = branchAround(loop);
    Value result = op->getResult(0);
    if (!branch || weights.contains(result))
      return;
    bool readsData = false;
    for (OpOperand &use : op->getOpOperands()) {
      if (weights.contains(use.get()))
        continue;
      readsData = true;
      if (Operation *producer = use.get().getDefiningOp();
          !producer || producer->isBeforeInBlock(branch))
        use.set(inside(use.get(), branch, OpBuilder(op)));
    }
    if (!readsData) {
      Value own = inside(result, branch, OpBuilder(op->getNextNode()));
      result.replaceAllUsesExcept(own, own.getDefiningOp());
    }
  }

  Nesting places;
  DenseSet<Value> weights;
  DenseMap<std::pair<Value, Operation *>, Value> pinned;
};

/// Needs: each loop's body between its `loop` and its `repeat`, as a frontend builds it.
/// Leaves: a graph in which what an op depends on says which loop it is in, so that other passes
/// may rewrite it as if it had none. Only requirements on the inputs' sizes stay with the function.
struct SettleControlFlowPass final : impl::SettleControlFlowPassBase<SettleControlFlowPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    attr::writesOutLoops.remove(function);
    if (!hasControlFlow(function.front()))
      return;
    moveRequirements(function);
    eraseUnneeded(function.front());
    Pinning pinning(function);
    orderByDependence(function.front());
  }
};

} // namespace
} // namespace ingot
