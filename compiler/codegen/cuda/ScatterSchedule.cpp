#include "compiler/codegen/body/Scatter.h"
#include "compiler/codegen/cuda/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cuda {

/// A thread owns a few columns of a range of rows, and makes the updates that fall there in order.
/// So repeated indices need no atomics, and give the same bits in every run.
Launch scheduleScatter(ThreadBuilder &b, const KernelResults &results, ScatterOp op) {
  constexpr int64_t wantedThreads = 1 << 15;
  ArrayRef<int64_t> shape = shapeOf(op);
  Value table = results.resultPointers[0];
  int64_t rows = shape[1], width = std::gcd(shape[2], 4), strips = shape[2] / width;
  int64_t height = ceilDiv(rows, ceilDiv(wantedThreads, shape[0] * strips));
  Shape items{shape[0], ceilDiv(rows, height), strips};

  return b.forItems(product(items), {}, [&](const Index &item) {
    Indices at = b.materialize(delinearize(item, items), items);
    Index firstRow = at[1] * height;
    auto forColumns = [&](function_ref<void(const Index &)> body) {
      b.onLanes(width, [&](const Index &lane) { body(at[2] * width + lane); });
    };
    b.loop(height, [&](const Index &i) {
      b.ifBelow(firstRow + i, rows, [&](const Index &row) {
        forColumns([&](const Index &column) { startScatter(b, op, table, {at[0], row, column}); });
      });
    });
    b.loop(shapeOf(op.getIndices())[0], [&](const Index &j) {
      Index row = b.readIndex(op.getIndices(), j, rows);
      // An earlier row wraps to a large number.
      Value isOwn = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, b.scalarOf(row - firstRow),
                                          b.number(height));
      b.branch(isOwn, [&] {
        forColumns(
            [&](const Index &column) { applyUpdate(b, op, table, {at[0], j, column}, row); });
      });
    });
  });
}

} // namespace ingot::cuda
