#include "ops/dialect/Ops.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Passes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_SHARETABLESPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

/// The views that lead to `value` and lose no element, from the last to the first.
SmallVector<Operation *> listLosslessViews(Value value) {
  SmallVector<Operation *> views;
  for (Operation *op = value.getDefiningOp();
       llvm::isa_and_nonnull<ReshapeOp, TransposeOp, PadOp>(op);
       op = op->getOperand(0).getDefiningOp())
    views.push_back(op);
  return views;
}

Value sourceOf(Value value) {
  SmallVector<Operation *> views = listLosslessViews(value);
  return views.empty() ? value : views.back()->getOperand(0);
}

/// Needs: layouts chosen, and equal values merged.
/// Leaves: no gather from a weight that is also stored in another layout.
struct ShareTablesPass final : impl::ShareTablesPassBase<ShareTablesPass> {
  void runOnOperation() override {
    DenseSet<Value> storable = findStorableValues(getOperation());
    DenseMap<Value, InMemoryOp> layouts;
    for (InMemoryOp stored : getOperation().getOps<InMemoryOp>())
      if (storable.contains(stored.getInput()))
        layouts.try_emplace(sourceOf(stored.getInput()), stored);

    bool hasChanged = false;
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cpu)) {
      InMemoryOp stored = isa<GatherOp>(op) ? layouts.lookup(sourceOf(op->getOperand(0))) : nullptr;
      if (!stored || getIntendedDevice(stored) != getIntendedDevice(op))
        continue;
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      // The gradient of such a view undoes it.
      Expr table = b(stored);
      for (Operation *view : listLosslessViews(stored.getInput()))
        table = cast<Differentiable>(view).buildGradients(b, table)[0];
      for (Operation *view : llvm::reverse(listLosslessViews(op->getOperand(0)))) {
        Operation *copy = builder.clone(*view);
        copy->setOperand(0, table);
        table = b(copy->getResult(0));
      }
      op->setOperand(0, table);
      hasChanged = true;
    }
    if (hasChanged)
      mlir::sortTopologically(&getOperation().front());
  }
};

} // namespace
} // namespace ingot::cpu
