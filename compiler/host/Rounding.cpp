#include "compiler/host/Rounding.h"

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/WeightAnalysis.h"

namespace ingot {

/// Whether compiled code may give other last bits than the interpreter, from the same operands.
static bool isApproximate(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op);
      reduce && llvm::is_contained({ReduceKind::Max, ReduceKind::Min}, reduce.getKind()))
    return false;
  return isFloat(dtypeOf(op->getResult(0))) &&
         (op->hasTrait<IsReduction>() || op->hasTrait<IsCostly>() ||
          isa<PowOp, Composite, Standalone>(op));
}

/// Moves each approximate value by `steps` before it becomes a code. Returns whether there is any.
static bool nudgeCodes(func::FuncOp main, double steps) {
  DenseSet<Value> weightOnly = findWeightOnlyValues(main), approximate;
  auto isKnownApproximate = [&](Value value) { return approximate.contains(value); };
  bool hasNudged = false;
  for (Operation &op : main.front().without_terminator()) {
    if (weightOnly.contains(op.getResult(0)))
      continue;
    if (isa<NearestOp, QuantizeOp>(op) && isKnownApproximate(op.getOperand(0))) {
      OpBuilder builder(&op);
      ExprBuilder b(builder, op.getLoc());
      Expr x = b(op.getOperand(0));
      op.setOperand(0, isa<NearestOp>(op) ? x + steps : x + b(op.getOperand(1)) * steps);
      hasNudged = true;
    } else if (isApproximate(&op) || llvm::any_of(op.getOperands(), isKnownApproximate)) {
      approximate.insert(op.getResult(0));
    }
  }
  return hasNudged;
}

SmallVector<mlir::OwningOpRef<ModuleOp>> varyRounding(ModuleOp graph) {
  SmallVector<mlir::OwningOpRef<ModuleOp>> variations;
  if (!mainOf(graph).getOps<RoundBlocksOp>().empty()) {
    func::FuncOp main = mainOf(*variations.emplace_back(graph.clone()));
    for (RoundBlocksOp op : llvm::make_early_inc_range(main.getOps<RoundBlocksOp>())) {
      op.replaceAllUsesWith(op.getInput());
      op.erase();
    }
  }
  // The rounding errors of float32 stay well below this share of a step.
  constexpr double nudge = 1.0 / 512;
  for (double steps : {nudge, -nudge})
    if (mlir::OwningOpRef<ModuleOp> copy = graph.clone(); nudgeCodes(mainOf(*copy), steps))
      variations.push_back(std::move(copy));
  return variations;
}

} // namespace ingot
