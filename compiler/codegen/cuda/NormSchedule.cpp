#include "compiler/codegen/cuda/Schedule.h"
#include "passes/analysis/ReducedAxis.h"

namespace ingot::cuda {

/// A group that holds the whole axis in its registers, if one block can.
static ThreadGroup chooseContiguousGroup(const Size &length) {
  constexpr int64_t vectorsEach = 4, largest = 512;
  int64_t width = fitWidth(4, length);
  auto size = llvm::bit_ceil<uint64_t>(ceilDiv(length.typical() / width, vectorsEach));
  return {std::min<int64_t>(static_cast<int64_t>(size), largest), width};
}

Launch scheduleNorm(ThreadBuilder &b, const KernelResults &results, ArrayRef<ReduceOp> reductions) {
  auto [length, stride] = *findReducedAxis(reductions[0]);
  Size count = countOf(reductions[0]->getResult(0));
  Sizes grid{count / stride, stride}, whole{grid[0], length, stride};
  ThreadGroup group = stride == 1 ? chooseContiguousGroup(length)
                                  : chooseStridedGroup(count.typical(), length.typical());
  return b.forItems(count, group, [&](const Index &item) {
    Indices across = b.materialize(delinearize(item, grid), grid);
    for (ReduceOp op : reductions)
      b.provideEverywhere(op, b.read(op, reshapeIndex(across, grid, sizesOf(op))));
    b.forShare(length, {}, [&](const Index &position, Value) {
      results.store(b, {across[0], position, across[1]}, whole);
      return Value();
    });
  });
}

} // namespace ingot::cuda
