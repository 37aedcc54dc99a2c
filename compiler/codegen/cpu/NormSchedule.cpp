#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// A unit is one run along the reduced axis, which stays in the cache from its first reduction to
/// its results.
Workload scheduleNorm(const KernelFrame &frame, ArrayRef<ReduceOp> reductions) {
  LoopBuilder &b = frame.b;
  int64_t length =
      product(permute(shapeOf(reductions[0]->getOperand(0)), ReduceOp(reductions[0]).getAxes()));
  int64_t count = product(shapeOf(frame.results[0])) / length;
  DType type = dtypeOf(frame.results[0]);
  b.loop(frame.begin, frame.end, count, [&](const Index &unit) {
    for (ReduceOp op : reductions)
      b.provideEverywhere(op, b.read(op, reshapeIndex(unit, count, shapeOf(op))));
    b.forVectors(type, length, [&](const Index &position) {
      frame.storeResults({unit, position}, {count, length});
    });
  });
  constexpr double cyclesPerVector = 2, cyclesAcrossLanes = 30;
  double pass = cyclesPerVector * static_cast<double>(ceilDiv(length, b.target.getLanes(type))) +
                cyclesAcrossLanes;
  return Workload::of(count, pass * static_cast<double>(reductions.size() + 1));
}

} // namespace ingot::cpu
