#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// A unit is a strip of columns in every row. One thread adds all its updates in order, so
/// repeated indices need no atomics and give the same bits in every run.
Workload scheduleScatter(const KernelFrame &frame, ScatterAddOp op) {
  LoopBuilder &b = frame.b;
  ArrayRef<int64_t> shape = op.getType().getShape();
  DType type = dtypeOf(op.getType());
  Value table = frame.resultPointers[0];
  int64_t rows = shape[1], updates = shapeOf(op.getIndices())[0];
  int64_t width = std::min(4 * b.target.getLanes(type), shape[2]),
          strips = ceilDiv(shape[2], width);

  b.loop(frame.begin, frame.end, shape[0] * strips, [&](const Index &unit) {
    Index batch = unit / strips, strip = unit % strips;
    b.forBlock(strip, shape[2], width, [&](const Index &first, int64_t count) {
      b.onLanes(count, [&](const Index &lane) {
        auto position = [&](const Index &row) {
          return linearize({batch, row, first + lane}, shape);
        };
        b.loop(rows,
               [&](const Index &row) { b.store(table, type, position(row), b.real(type, 0)); });
        b.loop(updates, [&](const Index &j) {
          Index at = position(b.readIndex(op.getIndices(), j, rows));
          Value update = b.read(op.getUpdates(), {batch, j, first + lane});
          b.store(table, type, at,
                  b.combine(ReduceKind::Sum, type, b.load(table, type, at), update));
        });
      });
    });
  });
  return Workload::of(shape[0] * strips, 4.0 * static_cast<double>(rows + 2 * updates));
}

} // namespace ingot::cpu
