#include "passes/differentiate/GradientBuckets.h"

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"

namespace ingot {

using Bucket = llvm::MutableArrayRef<WeightGradient>;

static SmallVector<Bucket> cutIntoBuckets(Bucket gradients) {
  // A small message is all latency, and a large one starts late.
  constexpr int64_t leastBytes = 64 << 10, mostBytes = 16 << 20, wantedBuckets = 4;
  int64_t total = 0;
  for (const WeightGradient &each : gradients)
    total += byteSizeOf(each.weight.getType());
  int64_t enough = std::clamp(total / wantedBuckets, leastBytes, mostBytes);

  SmallVector<Bucket> buckets;
  while (!gradients.empty()) {
    size_t count = 0;
    for (int64_t bytes = 0; bytes < enough && count < gradients.size() &&
                            dtypeOf(gradients[count].weight) == dtypeOf(gradients[0].weight);)
      bytes += byteSizeOf(gradients[count++].weight.getType());
    buckets.push_back(gradients.take_front(count));
    gradients = gradients.drop_front(count);
  }
  return buckets;
}

void sumOverRanks(Bucket gradients) {
  OpBuilder builder(gradients[0].weight.getContext());
  // Without a device in its location, an op runs on the host.
  ExprBuilder b(builder, mlir::NameLoc::get(builder.getStringAttr("all-reduce")));
  Bucket travelling;
  Expr sum;
  auto receive = [&] {
    int64_t start = 0;
    for (WeightGradient &each : travelling) {
      int64_t size = product(shapeOf(each.weight));
      each.gradient = sum.sliceAxis(0, start, size).reshape(shapeOf(each.weight));
      each.ready = &*std::prev(builder.getInsertionPoint());
      start += size;
    }
  };

  builder.setInsertionPointAfter(gradients[0].ready);
  for (Bucket bucket : cutIntoBuckets(gradients)) {
    for (const WeightGradient &each : bucket)
      if (!each.ready->isBeforeInBlock(&*builder.getInsertionPoint()))
        builder.setInsertionPointAfter(each.ready);
    receive();
    auto parts = llvm::map_to_vector(bucket, [&](const WeightGradient &each) {
      return b(each.gradient).reshape(product(shapeOf(each.weight)));
    });
    sum = b.create<AllReduceOp>(b.concat(parts, 0));
    travelling = bucket;
  }
  receive();
}

} // namespace ingot
