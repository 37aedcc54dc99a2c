#include "compiler/codegen/body/Scatter.h"
#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// A unit is a strip of columns in every row. One thread makes all its updates in order, so
/// repeated indices need no atomics and give the same bits in every run.
Workload scheduleScatter(const KernelFrame &frame, ScatterOp op) {
  LoopBuilder &b = frame.b;
  ArrayRef<int64_t> shape = op.getType().getShape();
  DType type = dtypeOf(op.getType());
  Value table = frame.resultPointers[0];
  int64_t rows = shape[1], updates = shapeOf(op.getIndices())[0];
  int64_t width = std::min(4 * b.target.getLanes(type), shape[2]),
          strips = ceilDiv(shape[2], width);

  b.loop(frame.begin, frame.end, shape[0] * strips, [&](const Index &unit) {
    Index batch = unit / strips, strip = unit % strips;
    if (strips == 1)
      b.forVectors(type, rows * width, [&](const Index &i) {
        startScatter(b, op, table, delinearize(batch * (rows * width) + i, shape));
      });
    b.forBlock(strip, shape[2], width, [&](const Index &first, int64_t count) {
      b.onLanes(count, [&](const Index &lane) {
        b.loop(strips == 1 ? 0 : rows,
               [&](const Index &row) { startScatter(b, op, table, {batch, row, first + lane}); });
        b.loop(updates, [&](const Index &j) {
          applyUpdate(b, op, table, {batch, j, first + lane},
                      b.readIndex(op.getIndices(), j, rows));
        });
      });
    });
  });
  return Workload::of(shape[0] * strips, 4.0 * static_cast<double>(rows + 2 * updates));
}

} // namespace ingot::cpu
