#include "ops/compose/BatchProbe.h"

#include "ops/dialect/Annotations.h"

namespace ingot {

bool isProbe(ExprBuilder &b) {
  return attr::probedBatch.get(b.ops().getInsertionBlock()->getParentOp()) != nullptr;
}

bool followsBatch(ExprBuilder &b, const Size &number) {
  mlir::IntegerAttr batch = attr::probedBatch.get(b.ops().getInsertionBlock()->getParentOp());
  return batch && number != 0 && number.isMultipleOf(batch.getInt());
}

void dependOnNumber(ExprBuilder &b, const Size &number) {
  if (followsBatch(b, number))
    b.fail("what it does depends on the size of the batch");
}

void dependOnBounds(ExprBuilder &b, const Size &size, const Size &start, const Size &end) {
  for (const Size &bound : {start, end}) {
    if (!followsBatch(b, size))
      dependOnNumber(b, bound);
    else if (bound != 0 && !isAtMost(bound, -size) && !isAtMost(size, bound) &&
             !followsBatch(b, bound))
      dependOnNumber(b, size);
  }
}

} // namespace ingot
