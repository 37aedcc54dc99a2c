#include "passes/analysis/Fusability.h"

#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"

namespace ingot {

bool isFusable(Operation *op) {
  return (isa<Fusable>(op) || op->hasTrait<IsContraction>()) && !isLibrary(getSchedule(op));
}

bool isEpilogue(Operation *op, int steps) {
  if (op->hasTrait<IsContraction>())
    return isFusable(op);
  return steps > 0 && (op->hasTrait<IsElementwise>() || isa<ReshapeOp>(op)) &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return operand.hasOneUse() && operand.getDefiningOp() &&
                  isEpilogue(operand.getDefiningOp(), steps - 1);
         });
}

} // namespace ingot
