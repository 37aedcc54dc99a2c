#include "compiler/codegen/cuda/Schedule.h"
#include "passes/Rows.h"

namespace ingot::cuda {

/// A team that holds a whole row in its registers, if one block can.
static Team chooseContiguousTeam(int64_t length) {
  constexpr int64_t vectorsEach = 4, largest = 512;
  int64_t width = std::gcd(length, 4);
  auto size = static_cast<int64_t>(llvm::bit_ceil<uint64_t>(ceilDiv(length / width, vectorsEach)));
  return {std::min(size, largest), width};
}

Launch scheduleRows(ThreadBuilder &b, const KernelResults &results, ArrayRef<ReduceOp> reductions) {
  Rows rows = *findReducedRows(reductions[0]);
  int64_t count = product(shapeOf(results.results[0])) / rows.length;
  Shape grid{count / rows.stride, rows.stride}, whole{grid[0], rows.length, rows.stride};
  Team team =
      rows.stride == 1 ? chooseContiguousTeam(rows.length) : chooseStridedTeam(count, rows.length);
  return b.forItems(count, team, [&](const Index &item) {
    Indices row = b.materialize(delinearize(item, grid), grid);
    for (ReduceOp op : reductions)
      b.provideEverywhere(op, b.read(op, reshapeIndex(row, grid, shapeOf(op))));
    b.forShare(rows.length, {}, [&](const Index &position, Value) {
      results.store(b, {row[0], position, row[1]}, whole);
      return Value();
    });
  });
}

} // namespace ingot::cuda
