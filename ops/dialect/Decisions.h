// How the decisions of `select` reach fusion and the code generators.

#ifndef INGOT_OPS_DIALECT_DECISIONS_H
#define INGOT_OPS_DIALECT_DECISIONS_H

#include "ops/dialect/Annotations.h"

namespace ingot {

/// The CPU of the nearest module around `op` that names one. IR written by hand need not, and then
/// gets a CPU with AVX2.
CpuAttr getCpu(Operation *op);

void setTiling(Operation *op, Schedule schedule, ArrayRef<int64_t> tile = {},
               ArrayRef<int64_t> block = {});
/// `Schedule::Elements` unless `op` has a tiling, or is of a kind that has only one schedule.
Schedule getSchedule(Operation *op);

inline bool isLibrary(Schedule schedule) {
  return schedule == Schedule::OneDnn || schedule == Schedule::Cublas ||
         schedule == Schedule::Cudnn;
}
inline bool isAttention(Schedule schedule) {
  return schedule == Schedule::AttentionScores || schedule == Schedule::AttentionValues;
}

/// The ops of a kernel's body that have `schedule`, in order.
template <typename Op>
SmallVector<Op> findScheduled(Block &body, Schedule schedule) {
  return llvm::filter_to_vector(body.getOps<Op>(),
                                [&](Op op) { return getSchedule(op) == schedule; });
}
/// That of the last op with a schedule of its own, whose loops the other ops join.
Schedule getKernelSchedule(Block &body);

} // namespace ingot

#endif
