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
  if (steps == 0 || !(op->hasTrait<IsElementwise>() || isa<ReshapeOp, LookupOp>(op)))
    return nullptr;
  for (Value operand : op->getOperands())
    if (operand.hasOneUse() && operand.getDefiningOp())
      if (Operation *source = findEpilogueSource(operand.getDefiningOp(), steps - 1))
        return source;
  return nullptr;
}

} // namespace ingot
