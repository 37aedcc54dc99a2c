#include "compiler/codegen/cuda/Schedule.h"
#include "passes/analysis/ReducedAxis.h"

namespace ingot::cuda {

/// A group that holds the whole axis in its registers, if one block can.
static ThreadGroup chooseContiguousGroup(int64_t length) {
  constexpr int64_t vectorsEach = 4, largest = 512;
  int64_t width = std::gcd(length, 4);
  auto size = static_cast<int64_t>(llvm::bit_ceil<uint64_t>(ceilDiv(length / width, vectorsEach)));
  return {std::min(size, largest), width};
}

Launch scheduleNorm(ThreadBuilder &b, const KernelResults &results, ArrayRef<ReduceOp> reductions) {
  ReducedAxis axis = *findReducedAxis(reductions[0]);
  int64_t length = axis.length.constant(), stride = axis.stride.constant();
  int64_t count = product(shapeOf(results.results[0])) / length;
  Shape grid{count / stride, stride}, whole{grid[0], length, stride};
  ThreadGroup group =
      stride == 1 ? chooseContiguousGroup(length) : chooseStridedGroup(count, length);
  return b.forItems(count, group, [&](const Index &item) {
    Indices across = b.materialize(delinearize(item, grid), grid);
    for (ReduceOp op : reductions)
      b.provideEverywhere(op, b.read(op, reshapeIndex(across, grid, shapeOf(op))));
    b.forShare(length, {}, [&](const Index &position, Value) {
      results.store(b, {across[0], position, across[1]}, whole);
      return Value();
    });
  });
}

} // namespace ingot::cuda
