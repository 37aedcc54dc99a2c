#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {

/// One unit. It passes over a vector of flags at once if none of them is set.
Workload scheduleFind(const KernelFrame &frame, FindOp op) {
  LoopBuilder &b = frame.b;
  Size length = countOf(op.getFlags()), count = countOf(op);
  int64_t lanes = b.target.getLanes(DType::U8);
  Value positions = frame.resultPointers[0], found = frame.scratch;
  auto note = [&](const Index &position) {
    Value place = b.load(found, i64, 0);
    Value hasRoom = b.compare(Predicate::Lt, i64, place, b.number(count));
    b.branch(arith::AndIOp::create(b, hasRoom, b.read(op.getFlags(), position)), [&] {
      b.store(positions, i64, b.bind(place, count), b.valueOf(position));
      b.store(found, i64, 0, arith::AddIOp::create(b, place, b.number(1)));
    });
  };
  b.store(found, i64, 0, b.number(0));
  b.loop(ceilDiv(length, lanes), [&](const Index &block) {
    b.forBlock(block, length, lanes, [&](const Index &first, int64_t width) {
      Value flags;
      b.onLanes(width, [&](const Index &lane) { flags = b.read(op.getFlags(), first + lane); });
      b.branch(width == 1 ? flags : anyLane(b, flags),
               [&] { b.loop(width, [&](const Index &i) { note(first + i); }); });
    });
  });
  b.loop(b.load(found, i64, 0), b.number(count), count,
         [&](const Index &place) { b.store(positions, i64, place, b.number(0)); });
  return {.units = 1, .grain = 1, .scratchBytes = byteSizeOf(i64)};
}

} // namespace ingot::cpu
