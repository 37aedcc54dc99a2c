#include "compiler/codegen/body/Scatter.h"
#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// A unit is a strip of columns in every row. One thread makes all its updates in order, so
/// repeated indices need no atomics and give the same bits in every run.
Workload scheduleScatter(const KernelFrame &frame, ScatterOp op) {
  LoopBuilder &b = frame.b;
  Sizes shape = sizesOf(op);
  DType type = dtypeOf(op.getType());
  Value table = frame.resultPointers[0];
  Size rows = shape[1], updates = countOf(op.getIndices());
  int64_t width = b.chooseStripWidth(type, shape[2]);
  Size strips = ceilDiv(shape[2], width);
  bool isOneStrip = shape[2] == width;

  b.loop(frame.begin, frame.end, shape[0] * strips, [&](const Index &unit) {
    Index batch = unit / strips, strip = unit % strips;
    if (isOneStrip)
      b.forVectors(type, rows * width, [&](const Index &i) {
        startScatter(b, op, table, delinearize(batch * (rows * width) + i, shape));
      });
    b.onVector(strip, shape[2], width, [&](const Index &column) {
      b.loop(isOneStrip ? 0 : rows,
             [&](const Index &row) { startScatter(b, op, table, {batch, row, column}); });
      b.loop(updates, [&](const Index &j) {
        applyUpdate(b, op, table, {batch, j, column}, b.readIndex(op.getIndices(), j, rows));
      });
    });
  });
  Size accesses = rows + 2 * updates;
  return Workload::of(shape[0] * strips, 4.0 * static_cast<double>(accesses.typical()), accesses);
}

} // namespace ingot::cpu
