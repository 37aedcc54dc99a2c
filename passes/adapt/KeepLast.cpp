#include "ops/dialect/Ops.h"
#include "passes/adapt/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {

#define GEN_PASS_DEF_KEEPLASTPASS
#include "passes/adapt/Passes.h.inc"

namespace {

/// Rebuilds one result from the last row of each of its matrices. Such rows are [matrices,
/// columns].
class LastRows {
public:
  explicit LastRows(OpOperand &result)
      : result(result), builder(result.getOwner()),
        matrices(sizesOf(result.get()).dropBack(2).product()),
        rows(sizesOf(result.get()).takeBack(2)[0]) {}

  LogicalResult rewrite() {
    SmallVector<Operation *> shortened = findShortened();
    for (Operation *op : llvm::reverse(shortened)) {
      ExprBuilder b(builder, op->getLoc());
      Value shorter = rebuild(b, op);
      if (b.failed())
        return failure();
      known[op->getResult(0)] = shorter;
    }
    ExprBuilder b(builder, result.get().getLoc());
    Sizes sizes = sizesOf(result.get());
    sizes[sizes.size() - 2] = 1;
    result.set(lastOf(b, result.get()).reshape(sizes));
    return failure(b.failed());
  }

private:
  bool hasRows(Value value) const {
    return rankOf(value) >= 2 && sizesOf(value).dropBack().product() == matrices * rows;
  }

  /// How many leading operands of `op` give each row of its result from their own.
  unsigned countRowOperands(Operation *op) const {
    auto isAlongRow = [&](ArrayRef<int64_t> axes) {
      return axes == ArrayRef(rankOf(op->getResult(0)) - 1);
    };
    if (op->getNumOperands() == 0 || !hasRows(op->getOperand(0)) || !hasRows(op->getResult(0)))
      return 0;
    return llvm::TypeSwitch<Operation *, unsigned>(op)
        .Case<ReshapeOp, BroadcastOp, RoundBlocksOp>([](auto) { return 1; })
        .Case<ReduceOp, StandardizeOp>([&](auto known) { return isAlongRow(known.getAxes()); })
        .Case([](MatmulOp product) { return rankOf(product) == 2 && !product.getTransposeLhs(); })
        .Default(op->hasTrait<IsElementwise>() ? op->getNumOperands() : 0);
  }

  /// The ops of which only last rows are read, from the latest on.
  SmallVector<Operation *> findShortened() const {
    DenseSet<OpOperand *> partial{&result};
    SmallVector<Operation *> ops;
    for (Operation &op : llvm::reverse(result.getOwner()->getBlock()->without_terminator())) {
      if (!llvm::all_of(op.getUses(), [&](OpOperand &use) { return partial.contains(&use); }))
        continue;
      unsigned count = countRowOperands(&op);
      for (OpOperand &operand : op.getOpOperands().take_front(count))
        partial.insert(&operand);
      if (count > 0)
        ops.push_back(&op);
    }
    return ops;
  }

  Expr lastOf(ExprBuilder &b, Value value) const {
    if (Value shorter = known.lookup(value))
      return b(shorter);
    Size columns = sizesOf(value).back();
    return b(value)
        .reshape({matrices, rows, columns})
        .sliceAxis(1, rows - 1, 1)
        .reshape({matrices, columns});
  }

  Value rebuild(ExprBuilder &b, Operation *op) {
    if (isa<ReshapeOp>(op))
      return lastOf(b, op->getOperand(0));
    auto operands = llvm::map_to_vector(op->getOperands().take_front(countRowOperands(op)),
                                        [&](Value each) { return lastOf(b, each).value(); });
    Operation *copy = builder.clone(*op);
    copy->setOperands(0, operands.size(), operands);
    llvm::TypeSwitch<Operation *>(copy).Case<ReduceOp, StandardizeOp>(
        [](auto known) { known.setAxes({1}); });
    Value shorter = copy->getResult(0);
    shorter.setType(withSizes(shorter.getType(), {matrices, sizesOf(shorter).back()}));
    return shorter;
  }

  OpOperand &result;
  OpBuilder builder;
  Size matrices, rows;
  DenseMap<Value, Value> known;
};

/// Needs: all sizes known.
/// Leaves: size 1 on the last axis but one of the outputs that are named.
struct KeepLastPass final : impl::KeepLastPassBase<KeepLastPass> {
  using Base::Base;

  LogicalResult shorten(func::FuncOp main, StringRef name) {
    for (OpOperand &result : main.front().getTerminator()->getOpOperands()) {
      Port port = Port::ofResult(main, result.getOperandNumber());
      if (port.name() != name || port.role() != Role::Output || rankOf(result.get()) < 2)
        continue;
      eraseDeadOps(main.front());
      return LastRows(result).rewrite();
    }
    return mlir::emitError(mlir::UnknownLoc::get(&getContext()))
           << "--last '" << name
           << "' must name an output that has two axes or more, and is not state";
  }

  void runOnOperation() override {
    if (llvm::any_of(outputs,
                     [&](StringRef name) { return failed(shorten(getOperation(), name)); }))
      return signalPassFailure();
    eraseDeadOps(getOperation().front());
    updateFunctionType(getOperation());
  }
};

} // namespace
} // namespace ingot
