#ifndef INGOT_PASSES_PLAN_KERNELOUTLINER_H
#define INGOT_PASSES_PLAN_KERNELOUTLINER_H

#include "ops/dialect/Ops.h"

namespace ingot {

/// Turns the bodies of kernels into functions, one for each distinct body.
class KernelOutliner {
public:
  /// New functions go before `anchor`.
  explicit KernelOutliner(Operation *anchor) : builder(anchor) {}

  /// Takes the kernel's body, which leaves the op invalid.
  func::FuncOp outline(KernelOp kernel);

private:
  OpBuilder builder;
  DenseMap<llvm::hash_code, SmallVector<func::FuncOp, 1>> functions;
  unsigned count = 0;
};

} // namespace ingot

#endif
