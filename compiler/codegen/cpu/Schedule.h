// The ways to turn a kernel's body into loops.

#ifndef INGOT_COMPILER_CODEGEN_CPU_SCHEDULE_H
#define INGOT_COMPILER_CODEGEN_CPU_SCHEDULE_H

#include "compiler/codegen/cpu/LoopBuilder.h"
#include "ops/dialect/Ops.h"

namespace ingot::cpu {

/// Attention and Winograd's algorithm work in this type alone.
constexpr DType f32 = DType::F32;
/// The type of indices.
constexpr DType i64 = DType::I64;

/// How a kernel's work divides between threads, as in `abi::Step`.
struct Workload {
  /// For `units` that typically take about `cycles` each, in proportion to `length`.
  static Workload of(const Size &units, double cycles, const Size &length = 1);

  Size units = 0, grain = 1;
  /// Enough for any run.
  int64_t scratchBytes = 0;
};

/// The function being built for a kernel. Its operands' pointers are already known to `b`.
struct KernelFrame : KernelResults {
  void storeResults(ArrayRef<Index> at, const Sizes &shape) const { store(b, at, shape); }
  /// The memory of f32 that the epilogue of a contraction reads or writes in step with it.
  Values listStreams(Operation *contraction) const;
  void finish(Operation *contraction, Indices at, Value element) const {
    KernelResults::finish(b, contraction, std::move(at), element);
  }

  LoopBuilder &b;
  /// The units that this call does, and the thread's scratch memory.
  Value begin, end, scratch;
};

/// Any body of fusable ops, element by element.
Workload scheduleElements(const KernelFrame &frame);
/// None unless turning squares of the loops over `extents` in registers avoids gathers. A run whose
/// loops are too short for a square takes the loops that `otherwise` builds.
std::optional<Workload> scheduleTranspose(const KernelFrame &frame, const Sizes &extents,
                                          function_ref<Workload()> otherwise);
/// These six obey the tilings of their ops.
Workload scheduleDepthwise(const KernelFrame &frame, ConvOp op);
/// For `ingot.matmul` and `ingot.word_matmul`.
Workload scheduleMatmul(const KernelFrame &frame, Operation *op);
Workload scheduleBlockMatmul(const KernelFrame &frame, BlockMatmulOp op);
Workload scheduleStrassen(const KernelFrame &frame, MatmulOp op);
Workload scheduleWinograd(const KernelFrame &frame, WinogradOp op);
Workload scheduleAttention(const KernelFrame &frame, MatmulOp scores, RowSoftmaxOp softmax,
                           MatmulOp mix);
Workload scheduleNorm(const KernelFrame &frame, ArrayRef<ReduceOp> reductions);

Workload scheduleScatter(const KernelFrame &frame, ScatterOp op);
Workload scheduleUpdate(const KernelFrame &frame, UpdateOp op);
Workload scheduleQuantizeRows(const KernelFrame &frame, QuantizeRowsOp op);
Workload scheduleScan(const KernelFrame &frame, ScanOp op);
Workload scheduleArgsort(const KernelFrame &frame, ArgsortOp op);
Workload scheduleFind(const KernelFrame &frame, FindOp op);
Workload scheduleInvoke(const KernelFrame &frame, InvokeOp op);
Workload scheduleNms(const KernelFrame &frame, NmsOp op);

/// Adds a function for `kernel` to `module`. If there are `dimensions`, the function takes their
/// values as one more operand.
Workload emitKernel(func::FuncOp kernel, ArrayRef<Dimension> dimensions, ModuleOp module);

} // namespace ingot::cpu

#endif
