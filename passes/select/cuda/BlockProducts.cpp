#include "ops/compose/ConvViews.h"
#include "passes/select/common/BlockWeights.h"
#include "passes/select/cuda/Passes.h"

namespace ingot::cuda {

#define GEN_PASS_DEF_BLOCKPRODUCTSPASS
#include "passes/select/cuda/Passes.h.inc"

namespace {

Expr multiplyUnpacked(MatmulOp op, Expr lhs, DecodeOp weights) {
  ExprBuilder &b = lhs.builder();
  auto stored = [&](Value part) { return part ? inMemory(b(part)) : Expr(); };
  Expr codes = stored(weights.getCodes()), scales = stored(weights.getScales());
  Expr rhs =
      b.create<UnpackBlocksOp>(codes, scales, stored(weights.getZeroPoints()), weights.getBits());
  return matmul(lhs, rhs.sliceAxis(0, 0, sizesOf(op)[1]), /*transposeLhs=*/false,
                /*transposeRhs=*/true);
}

/// Needs: each `ingot.decode` still whole.
/// Leaves: on GPUs, no product or gather that reads one.
struct BlockProductsPass final : impl::BlockProductsPassBase<BlockProductsPass> {
  void runOnOperation() override {
    if (failed(keepWeightsInBlocks(getOperation(), DeviceKind::Cuda, multiplyUnpacked)))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::cuda
