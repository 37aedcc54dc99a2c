#include "compiler/codegen/body/Scatter.h"
#include "compiler/codegen/cuda/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cuda {

/// A thread owns a few columns of a range of rows, and makes the updates that fall there in order.
/// So repeated indices need no atomics, and give the same bits in every run.
Launch scheduleScatter(ThreadBuilder &b, const KernelResults &results, ScatterOp op) {
  constexpr int64_t wantedThreads = 1 << 15;
  Sizes shape = sizesOf(op);
  Value table = results.resultPointers[0];
  int64_t width = fitWidth(4, shape[2]);
  Size rows = shape[1], strips = shape[2] / width;
  Size height =
      ceilDiv(rows, ceilDiv(wantedThreads, std::max<int64_t>((shape[0] * strips).typical(), 1)));
  Sizes items{shape[0], ceilDiv(rows, maxOf(height, 1)), strips};

  return b.forItems(items.product(), {}, [&](const Index &item) {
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
    b.loop(countOf(op.getIndices()), [&](const Index &j) {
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

/// The result is in the table's memory already. A thread writes a few columns of one row.
Launch scheduleUpdate(ThreadBuilder &b, const KernelResults &results, UpdateOp op) {
  Sizes shape = sizesOf(op);
  int64_t width = fitWidth(4, shape[1]);
  Sizes items{countOf(op.getPositions()), shape[1] / width};
  if (items.product() == 0)
    return {};
  return b.forItems(items.product(), {}, [&](const Index &item) {
    Indices at = b.materialize(delinearize(item, items), items);
    Value position = b.read(op.getPositions(), at[0]);
    Value stands =
        arith::CmpIOp::create(b, arith::CmpIPredicate::ult, position, b.valueOf(shape[0]));
    auto yieldsTo = [&](const Index &later, ValueRange stood) {
      Value differs =
          b.compare(Predicate::Ne, DType::I64, position, b.read(op.getPositions(), later));
      return Values{arith::AndIOp::create(b, stood[0], differs)};
    };
    if (!op.getIsDistinct())
      stands = b.loop(b.scalarOf(at[0] + 1), b.number(items[0]), items[0], stands, yieldsTo)[0];
    b.branch(stands, [&] {
      Index row = b.bind(b.convert(position, DType::I64, b.indexType), shape[0]);
      b.onLanes(width, [&](const Index &lane) {
        Index column = at[1] * width + lane;
        b.store(results.resultPointers[0], dtypeOf(op.getType()), row * shape[1] + column,
                b.read(op.getRows(), {at[0], column}));
      });
    });
  });
}

} // namespace ingot::cuda
