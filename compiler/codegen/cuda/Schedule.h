// The ways to spread a kernel's body over a GPU's threads.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_SCHEDULE_H
#define INGOT_COMPILER_CODEGEN_CUDA_SCHEDULE_H

#include "compiler/codegen/cuda/ThreadBuilder.h"
#include "ops/dialect/Ops.h"
#include "passes/select/cuda/MatmulTile.h"

namespace ingot::cuda {

/// Any body of fusable ops: a thread for a few elements, or a group for a long reduction.
Launch scheduleElements(ThreadBuilder &b, const KernelResults &results);
/// A group of threads for each run along the reduced axis.
Launch scheduleNorm(ThreadBuilder &b, const KernelResults &results, ArrayRef<ReduceOp> reductions);
/// For `ingot.matmul` and `ingot.word_matmul`.
Launch scheduleMatmul(ThreadBuilder &b, const KernelResults &results, Operation *op);
Launch scheduleAttention(ThreadBuilder &b, const KernelResults &results, MatmulOp scores,
                         RowSoftmaxOp softmax, MatmulOp mix);
Launch scheduleScatter(ThreadBuilder &b, const KernelResults &results, ScatterOp op);
Launch scheduleUpdate(ThreadBuilder &b, const KernelResults &results, UpdateOp op);
Launch scheduleArgsort(ThreadBuilder &b, const KernelResults &results, ArgsortOp op);
Launch scheduleNms(ThreadBuilder &b, const KernelResults &results, NmsOp op);
Launch scheduleFind(ThreadBuilder &b, const KernelResults &results, FindOp op);

/// As in Matmul.cuh.
std::string spell(const MatmulTile &tile);

/// A warp or less, for a reduction of `length` neighbouring terms in the kernel `body`.
ThreadGroup chooseDotGroup(Block &body, int64_t length);
/// The group for each of `count` reductions whose neighbouring terms are not neighbours in memory.
ThreadGroup chooseStridedGroup(int64_t count, int64_t length);

/// What holds for one of a kernel's pointers in all its launches.
struct PointerFacts {
  int64_t alignment = widestAccessBytes;
  bool isOnlyWayToItsMemory = true;
};

/// Adds a function for `kernel` to `module`, unless its results are empty. Fails after a
/// diagnostic.
FailureOr<Launch> emitKernel(func::FuncOp kernel, ArrayRef<PointerFacts> pointers, ModuleOp module);

} // namespace ingot::cuda

#endif
