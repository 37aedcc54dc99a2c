#include "ops/compose/BlockCodes.h"
#include "ops/compose/ConvViews.h"
#include "ops/compose/Idioms.h"
#include "ops/dialect/Decisions.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Passes.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_BLOCKPRODUCTSPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

/// The `ingot.decode` that `matrix` is, but for its float type and the padding of its last blocks.
/// `isTransposed` tells whether the blocks must run down the columns of `matrix`.
DecodeOp findDecode(Value matrix, bool isTransposed) {
  Operation *op = matrix.getDefiningOp();
  if (!op || rankOf(matrix) != 2 || !isFloat(dtypeOf(matrix)) || dtypeOf(matrix) == DType::F64)
    return {};
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return findDecode(transpose.getInput(), isTransposed != (transpose.getOrder()[0] == 1));
  auto slice = dyn_cast<SliceOp>(op);
  if (isa<CastOp>(op) || (slice && slice.getStarts() == Sizes{0, 0} &&
                          slice.getSteps()[!isTransposed] == 1 && slice.getSliceAxes(isTransposed)))
    return findDecode(op->getOperand(0), isTransposed);
  return isTransposed || usesVaryingSizes(op) ? nullptr : dyn_cast<DecodeOp>(op);
}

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

Expr multiplyBlocks(ExprBuilder &b, MatmulOp op) {
  DecodeOp weights = findDecode(op.getRhs(), !op.getTransposeRhs());
  if (!weights)
    return {};
  CpuAttr target = getCpu(op);
  int64_t bits = weights.getBitsAttr().getInt(), block = weights.getBlockLength();
  Expr lhs =
      padRows(b(op.getLhs()).moveAxis(op.getTransposeLhs(), 0).widened(), sizesOf(weights)[1]);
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

Expr gatherBlocks(ExprBuilder &b, GatherOp op) {
  Value table = skipReshapes(op.getTable());
  DecodeOp weights = findDecode(table, /*isTransposed=*/false);
  if (!weights || sizesOf(op.getTable()) != Sizes::join({1, sizesOf(table)}))
    return {};
  auto pick = [&](Value rows) { return rows ? take(b(rows), b(op.getIndices()), 0) : Expr(); };
  Expr codes = pick(weights.getCodes()), scales = pick(weights.getScales());
  return b.create<DecodeOp>(codes, scales, pick(weights.getZeroPoints()), weights.getBits())
      .sliceAxis(1, 0, sizesOf(table)[1])
      .reshape(sizesOf(op));
}

/// Needs: each `ingot.decode` still whole.
/// Leaves: on CPUs, no product or gather that reads one.
struct BlockProductsPass final : impl::BlockProductsPassBase<BlockProductsPass> {
  void runOnOperation() override {
    if (getOperation().getOps<DecodeOp>().empty())
      return;
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cpu)) {
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      Expr narrow;
      if (auto product = dyn_cast<MatmulOp>(op))
        narrow = multiplyBlocks(b, product);
      else if (auto gather = dyn_cast<GatherOp>(op))
        narrow = gatherBlocks(b, gather);
      if (Value old = op->getResult(0); narrow)
        old.replaceAllUsesWith(narrow.cast(dtypeOf(old)));
      if (b.failed())
        return signalPassFailure();
    }
    eraseDeadOps(getOperation().front());
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    auto left = getOperation().getOps<DecodeOp>();
    if (auto stored = llvm::find_if(left, [&](DecodeOp op) { return weightOnly.contains(op); });
        stored != left.end())
      mlir::emitRemark((*stored).getLoc(),
                       "these weights are stored as floats, since only a gather or a "
                       "product along the blocks, on a CPU, reads codes");
  }
};

} // namespace
} // namespace ingot::cpu
