#include "ops/compose/BatchProbe.h"

#include "ops/dialect/Annotations.h"

namespace ingot {

bool followsBatch(ExprBuilder &b, int64_t number) {
  mlir::IntegerAttr batch = attr::probedBatch.get(b.ops().getInsertionBlock()->getParentOp());
  return batch && number != 0 && number % batch.getInt() == 0;
}

void dependOnNumber(ExprBuilder &b, int64_t number) {
  if (followsBatch(b, number))
    b.fail("what it does depends on the size of the batch");
}

void dependOnBounds(ExprBuilder &b, int64_t size, int64_t start, int64_t end) {
  for (int64_t bound : {start, end}) {
    if (!followsBatch(b, size))
      dependOnNumber(b, bound);
    else if (bound != 0 && bound > -size && bound < size && !followsBatch(b, bound))
      dependOnNumber(b, size);
  }
}

} // namespace ingot
