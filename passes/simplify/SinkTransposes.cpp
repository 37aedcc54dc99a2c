#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/Fusability.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/simplify/Passes.h"
#include "passes/simplify/Rearrangement.h"

namespace ingot {

#define GEN_PASS_DEF_SINKTRANSPOSESPASS
#include "passes/simplify/Passes.h.inc"

namespace {

/// `value` transposed, looking through a transpose that made it.
Value transposeOf(ExprBuilder &b, Value value, ArrayRef<int64_t> order) {
  if (auto inner = value.getDefiningOp<TransposeOp>())
    return b(inner.getInput()).transpose(permute(inner.getOrder(), order));
  return b(value).transpose(order);
}

void mergeWithInput(TransposeOp op) {
  if (!op.getInput().getDefiningOp<TransposeOp>())
    return;
  OpBuilder builder(op);
  ExprBuilder b(builder, op.getLoc());
  op.replaceAllUsesWith(transposeOf(b, op.getInput(), op.getOrder()));
  op.erase();
}

/// Makes `op` work in the layout of its first transposed operand, and transposes its result.
void sinkThrough(Permutable op) {
  auto transposed = llvm::find_if(op->getOperands(),
                                  [](Value value) { return value.getDefiningOp<TransposeOp>(); });
  // A residual stream that began with a transpose would part every product from its epilogue.
  auto endsProduct = [](Value value) {
    return value.getDefiningOp() && isEpilogue(value.getDefiningOp());
  };
  if (transposed == op->operand_end() || llvm::any_of(op->getOperands(), endsProduct))
    return;
  ArrayRef<int64_t> order = (*transposed).getDefiningOp<TransposeOp>().getOrder();
  Axes undo = invert(order);

  OpBuilder builder(op);
  ExprBuilder b(builder, op.getLoc());
  for (OpOperand &operand : op->getOpOperands())
    operand.set(transposeOf(b, operand.get(), undo));
  op.permuteAxes(undo);
  Value result = op->getResult(0);
  result.setType(cast<TensorOp>(*op).inferType());

  builder.setInsertionPointAfter(op);
  Value restored = b(result).transpose(order);
  if (restored != result)
    result.replaceAllUsesExcept(restored, restored.getDefiningOp());
}

/// Pixels become tokens, and channels are shuffled, by a reshape between transposes.
void sinkThroughReshape(ReshapeOp op) {
  OpBuilder builder(op);
  ExprBuilder b(builder, op.getLoc());
  std::optional<Rearrangement> view = Rearrangement::of(op);
  if (Expr transposed = view ? view->asTranspose(b) : Expr()) {
    op.replaceAllUsesWith(transposed.value());
    op.erase();
  }
}

/// Group normalisation joins channels and pixels into one axis, which no transpose can pass. So
/// `op` gets an axis for each.
void sinkThroughPieces(Operation *op) {
  std::optional<Rearrangement> view;
  for (Value operand : op->getOperands())
    view = view ? view : Rearrangement::of(operand);
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!view || !view->joinsChannelsAndPixels() || !(reduce || op->hasTrait<IsElementwise>()))
    return;
  OpBuilder builder(op);
  ExprBuilder b(builder, op->getLoc());
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return view->inPieces(b, operand).value(); });
  if (llvm::is_contained(operands, Value()))
    return;
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  if (reduce) {
    Axes pieces;
    for (int64_t axis : reduce.getAxes())
      pieces.append(view->axes[axis]);
    llvm::sort(pieces);
    cast<ReduceOp>(copy).setAxes(pieces);
  }
  copy->getResult(0).setType(cast<TensorOp>(copy).inferType());
  op->getResult(0).replaceAllUsesWith(view->restore(b(copy->getResult(0))));
  op->erase();
}

/// State, and what is computed from it element by element. These keep the stored layout, since
/// an update is in place only if it reads each element where it writes.
llvm::SetVector<Value> findAlignedWithState(func::FuncOp function) {
  llvm::SetVector<Value> aligned;
  for (std::optional<unsigned> argument : getUpdatedArguments(function))
    if (argument)
      aligned.insert(function.getArgument(*argument));
  for (size_t i = 0; i < aligned.size(); ++i)
    for (Operation *user : aligned[i].getUsers())
      if (user->hasTrait<IsElementwise>())
        aligned.insert(user->getResult(0));
  return aligned;
}

/// Frontends wrap each convolution and pooling in transposes to and from channels-last. Sinking
/// each transpose until it meets its inverse leaves the stack between them channels-last.
///
/// Needs: no composite op. Leaves dead transposes behind for `ingot-simplify`.
struct SinkTransposesPass final : impl::SinkTransposesPassBase<SinkTransposesPass> {
  void runOnOperation() override {
    llvm::SetVector<Value> aligned = findAlignedWithState(getOperation());
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    for (Operation &op : llvm::make_early_inc_range(getOperation().front())) {
      if (auto transpose = dyn_cast<TransposeOp>(op)) {
        mergeWithInput(transpose);
      } else if (isa<ReshapeOp>(op) && !weightOnly.contains(op.getResult(0))) {
        sinkThroughReshape(cast<ReshapeOp>(op));
      } else if (isa<Permutable>(op) && !aligned.contains(op.getResult(0))) {
        sinkThrough(cast<Permutable>(op));
        sinkThroughPieces(&op);
      }
    }
  }
};

} // namespace
} // namespace ingot
