#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// A unit is a strip of columns, whose running totals stay in registers.
Workload scheduleScan(const KernelFrame &frame, ScanOp op) {
  LoopBuilder &b = frame.b;
  Sizes shape = sizesOf(op);
  DType type = dtypeOf(op.getType()), totalType = chooseTotalType(op.getKind(), type, shape[1]);
  int64_t width = b.chooseStripWidth(totalType, shape[2]);
  Size strips = ceilDiv(shape[2], width);

  b.loop(frame.begin, frame.end, shape[0] * strips, [&](const Index &unit) {
    b.onVector(unit % strips, shape[2], width, [&](const Index &column) {
      // Adding -0 changes no number, not even -0.
      Value start = b.real(totalType, op.getKind() == ReduceKind::Sum ? -0.0 : 1);
      b.loop(b.number(0), b.number(shape[1]), shape[1], start,
             [&](const Index &j, ValueRange total) {
               Indices at{unit / strips, j, column};
               Value term = b.convert(b.read(op.getInput(), at), type, totalType);
               Value next = b.combine(op.getKind(), totalType, total[0], term);
               b.store(frame.resultPointers[0], type, linearize(at, shape),
                       b.convert(next, totalType, type));
               return Values{next};
             });
    });
  });
  return Workload::of(shape[0] * strips, 4.0 * static_cast<double>(shape[1].typical()), shape[1]);
}

} // namespace ingot::cpu
