#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// Whether the terms of `op` take long to compute, and are needed again.
static bool hasTermsWorthKeeping(ReduceOp op) {
  Operation *terms = op.getInput().getDefiningOp();
  return terms && terms->hasTrait<IsCostly>() && !terms->hasOneUse();
}

/// A unit is one run along the reduced axis, which stays in the cache from its first reduction to
/// its results.
Workload scheduleNorm(const KernelFrame &frame, ArrayRef<ReduceOp> reductions) {
  LoopBuilder &b = frame.b;
  ReduceOp first = reductions[0];
  Size length = Sizes(permute(sizesOf(first.getInput()), first.getAxes())).product();
  Size count = countOf(frame.results[0]) / length;
  DType type = dtypeOf(frame.results[0]);
  const auto *keeper = llvm::find_if(reductions, hasTermsWorthKeeping);
  Value kept = keeper == reductions.end() ? Value() : (*keeper)->getOperand(0);
  auto keep = [&](const Index &unit) {
    b.forVectors(dtypeOf(kept), length, [&](const Index &position) {
      Indices at = reshapeIndex({unit, position}, {count, length}, sizesOf(kept));
      b.store(frame.scratch, dtypeOf(kept), position, b.read(kept, at));
    });
    b.setPointer(kept, b.addressOf(frame.scratch, dtypeOf(kept), unit * -length));
  };
  b.loop(frame.begin, frame.end, count, [&](const Index &unit) {
    for (const ReduceOp &each : reductions) {
      if (&each == keeper)
        keep(unit);
      ReduceOp op = each;
      b.provideEverywhere(op, b.read(op, reshapeIndex(unit, count, sizesOf(op))));
    }
    b.forVectors(type, length, [&](const Index &position) {
      frame.storeResults({unit, position}, {count, length});
    });
  });
  constexpr double cyclesPerVector = 2, cyclesAcrossLanes = 30;
  double pass =
      cyclesPerVector * static_cast<double>(ceilDiv(length.typical(), b.target.getLanes(type))) +
      cyclesAcrossLanes;
  Workload workload =
      Workload::of(count, pass * static_cast<double>(reductions.size() + 1), length);
  workload.scratchBytes = kept ? length.max() * byteSizeOf(dtypeOf(kept)) : 0;
  return workload;
}

} // namespace ingot::cpu
