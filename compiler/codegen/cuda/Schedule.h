// The ways to spread a kernel's body over a GPU's threads.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_SCHEDULE_H
#define INGOT_COMPILER_CODEGEN_CUDA_SCHEDULE_H

#include "compiler/codegen/cuda/ThreadBuilder.h"
#include "ops/Ops.h"

namespace ingot::cuda {

/// Any body of fusable ops: a thread for a few elements, or a team for a long reduction.
Launch scheduleElements(ThreadBuilder &b, const KernelResults &results);
/// A team for each row. `reductions` are those with `attr::perRow`, in order.
Launch scheduleRows(ThreadBuilder &b, const KernelResults &results, ArrayRef<ReduceOp> reductions);
Launch scheduleMatmul(ThreadBuilder &b, const KernelResults &results, MatmulOp op);
Launch scheduleScatter(ThreadBuilder &b, const KernelResults &results, ScatterAddOp op);

/// The team for each of `count` reductions whose neighbouring terms are not neighbours in memory.
Team chooseStridedTeam(int64_t count, int64_t length);

/// What holds for one of a kernel's pointers in all its launches.
struct PointerFacts {
  int64_t alignment = widestAccessBytes;
  bool isOnlyWayToItsMemory = true;
};

/// Whether there is a schedule for `op`.
bool canSchedule(Operation *op);
/// Adds a function for `kernel` to `module`, unless its results are empty.
Launch emitKernel(func::FuncOp kernel, ArrayRef<PointerFacts> pointers, ModuleOp module);

} // namespace ingot::cuda

#endif
