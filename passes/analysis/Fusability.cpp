#include "passes/analysis/Fusability.h"

#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"

namespace ingot {

bool isFusable(Operation *op) {
  return (isa<Fusable>(op) || op->hasTrait<IsContraction>()) && !isLibrary(getSchedule(op));
}

Operation *findEpilogueSource(Operation *op, int steps) {
  if (op->hasTrait<IsContraction>())
    return isFusable(op) ? op : nullptr;
  if (steps == 0 || !(op->hasTrait<IsElementwise>() || isa<ReshapeOp, LookupOp, WidenOp>(op)))
    return nullptr;
  for (Value operand : op->getOperands())
    if (operand.hasOneUse() && operand.getDefiningOp())
      if (Operation *source = findEpilogueSource(operand.getDefiningOp(), steps - 1))
        return source;
  return nullptr;
}

SmallVector<Operation *> findRowMoves(Operation *contraction) {
  SmallVector<Operation *> views;
  Size row = sizesOf(contraction->getResult(0)).back();
  for (Operation *op = contraction; op->hasOneUse(); views.push_back(op)) {
    op = *op->user_begin();
    auto transpose = dyn_cast<TransposeOp>(op);
    if (transpose ? transpose.getOrder().back() != transpose.getType().getRank() - 1
                  : !isa<ReshapeOp, CastOp>(op) || sizesOf(op->getResult(0)).takeBack() != row)
      break;
  }
  while (!views.empty() && !isa<TransposeOp>(views.back()))
    views.pop_back();
  return views;
}

} // namespace ingot
