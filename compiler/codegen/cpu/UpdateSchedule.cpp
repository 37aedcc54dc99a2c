#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// The result is in the table's memory already. One thread writes the rows, in order.
Workload scheduleUpdate(const KernelFrame &frame, UpdateOp op) {
  LoopBuilder &b = frame.b;
  Sizes shape = sizesOf(op);
  DType type = dtypeOf(op.getType());
  b.loop(countOf(op.getPositions()), [&](const Index &j) {
    Value position = b.read(op.getPositions(), j);
    b.branch(arith::CmpIOp::create(b, arith::CmpIPredicate::ult, position, b.number(shape[0])),
             [&] {
               Index row = b.bind(position, shape[0]);
               b.forVectors(type, shape[1], [&](const Index &k) {
                 b.store(frame.resultPointers[0], type, row * shape[1] + k,
                         b.read(op.getRows(), {j, k}));
               });
             });
  });
  return {.units = 1};
}

} // namespace ingot::cpu
