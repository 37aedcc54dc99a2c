#include "ops/compose/ConvViews.h"
#include "ops/compose/Idioms.h"
#include "ops/dialect/Decisions.h"
#include "passes/select/common/BlockWeights.h"
#include "passes/select/cpu/Passes.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_BLOCKPRODUCTSPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

/// [features, ...] as [panels, ..., width], or with `kept` axes after the width.
Expr cutIntoPanels(Expr x, int64_t width, int64_t kept = 0) {
  Sizes none(x.rank(), 0), after = none;
  Size panels = ceilDiv(x.sizes()[0], width);
  after[0] = panels * width - x.sizes()[0];
  return inMemory(x.pad(none, after)
                      .reshape(Sizes::join({panels, width, x.sizes().dropFront()}))
                      .moveAxis(1, x.rank() - kept));
}

/// The rows of a tile share each vector's unpacking, and a band of them stays in the cache while
/// the panels go by.
void setBlockTiling(Operation *op, int64_t width, CpuAttr target) {
  constexpr int64_t tilesInBand = 64, mostStreams = 3, wantedUnits = 32, mostRounds = 4;
  int64_t height = target.getVectorRegisters() > 16 ? 6 : 5;
  int64_t panels = ceilDiv(sizesOf(op->getResult(0))[1].constant(), width);
  int64_t streams = std::min(panels, mostStreams);
  int64_t rounds = std::clamp<int64_t>(panels / streams / wantedUnits, 1, mostRounds);
  setTiling(op, Schedule::BlockMatmul, {height, width},
            {tilesInBand * height, rounds * streams * width, streams});
}

Expr multiplyBlocks(MatmulOp op, Expr lhs, DecodeOp weights) {
  ExprBuilder &b = lhs.builder();
  CpuAttr target = getCpu(op);
  int64_t bits = weights.getBitsAttr().getInt(), block = weights.getBlockLength();
  if (auto rounded = lhs.value().getDefiningOp<RoundBlocksOp>();
      rounded && rounded.getBlockAttr().getInt() == block && target.getByteDot() != ByteDot::None)
    lhs = b.create<QuantizeRowsOp>(rounded.getInput(), block, bits);

  // Two vectors share each load of the rows.
  int64_t width = 2 * target.getLanes(DType::F32);
  Expr words = b(weights.getCodes())
                   .reshape(Sizes::join({sizesOf(weights.getScales()),
                                         block * bits / 8 / BlockMatmulOp::wordBytes,
                                         BlockMatmulOp::wordBytes}));
  Expr codes = cutIntoPanels(words, width, /*kept=*/1);
  Expr scales = cutIntoPanels(b(weights.getScales()), width);
  Expr zeroPoints =
      weights.getZeroPoints() ? cutIntoPanels(b(weights.getZeroPoints()), width) : Expr();
  Expr result =
      b.createAs<BlockMatmulOp>(DType::F32, sizesOf(op), lhs, codes, scales, zeroPoints, bits);
  setBlockTiling(result.value().getDefiningOp(), width, target);
  return result;
}

/// Needs: each `ingot.decode` still whole.
/// Leaves: on CPUs, no product or gather that reads one.
struct BlockProductsPass final : impl::BlockProductsPassBase<BlockProductsPass> {
  void runOnOperation() override {
    if (failed(keepWeightsInBlocks(getOperation(), DeviceKind::Cpu, multiplyBlocks)))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot::cpu
