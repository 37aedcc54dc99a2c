#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/fuse/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_FALLBACKPASS
#include "passes/fuse/Passes.h.inc"

namespace {

/// Why a GPU cannot run `kernel`; empty if it can.
std::string findObstacle(KernelOp kernel) {
  constexpr unsigned mostArgumentBytes = 4096, mostPointers = mostArgumentBytes / sizeof(uint64_t);
  if (unsigned count = kernel.getNumOperands() + kernel.getNumResults(); count > mostPointers)
    return llvm::formatv("its kernel has {0} tensors, and CUDA allows {1}", count, mostPointers);
  using enum Schedule;
  constexpr Schedule standalone[] = {Scatter, Update, Sort, Nms, Find, Cublas, Cudnn};
  for (Operation &op : kernel.getBody()->without_terminator())
    if (!isa<Fusable>(op) && !llvm::is_contained(standalone, getSchedule(&op)))
      return llvm::formatv("{0} has no CUDA code", op.getName().stripDialect());
  return "";
}

/// Needs: fused kernels.
/// Leaves: each kernel that a GPU cannot run on `cpu:0`, between copies, and a remark for it.
struct FallBackPass final : impl::FallBackPassBase<FallBackPass> {
  void runOnOperation() override {
    auto host = DeviceAttr::get(&getContext(), DeviceKind::Cpu, 0);
    for (KernelOp kernel : getOperation().getOps<KernelOp>()) {
      DeviceAttr gpu = getDevice(kernel.getOperation());
      std::string obstacle = gpu.isGpu() ? findObstacle(kernel) : "";
      if (obstacle.empty())
        continue;
      mlir::emitRemark(kernel.getLoc())
          << "runs on " << host.str() << " and not " << gpu.str() << ": " << obstacle;
      setDevice(kernel, host);
      // A GPU's tiles mean nothing to a CPU.
      for (Operation &op : *kernel.getBody())
        if (op.hasTrait<IsContraction>())
          attr::tiling.remove(&op);
      OpBuilder b(kernel);
      for (OpOperand &use : kernel->getOpOperands())
        use.set(CopyOp::create(b, kernel.getLoc(), use.get().getType(), use.get(), host));
      b.setInsertionPointAfter(kernel);
      for (Value result : kernel.getResults()) {
        auto back = CopyOp::create(b, kernel.getLoc(), result.getType(), result, gpu);
        result.replaceAllUsesExcept(back, back);
      }
    }
  }
};

} // namespace
} // namespace ingot
