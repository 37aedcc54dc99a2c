#include "ops/dialect/Ops.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/OneDnn.h"
#include "passes/select/cpu/Packing.h"
#include "passes/select/cpu/Passes.h"
#include "passes/select/cpu/Strassen.h"
#include "passes/select/cpu/TiledProducts.h"
#include "passes/select/cpu/Winograd.h"
#include "passes/select/cpu/WordProducts.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_SELECTPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

bool isViewOfCache(Value value) {
  Operation *op = value.getDefiningOp();
  while (op && op->hasTrait<IsFree>() && op->getNumOperands() == 1)
    op = op->getOperand(0).getDefiningOp();
  return llvm::isa_and_nonnull<UpdateOp>(op);
}

/// Builds the generated form of one contraction. Each method gives null where the op is best left
/// to the element-by-element schedule.
class GeneratedForm {
public:
  GeneratedForm(ExprBuilder &b, Operation *op, bool hasFixedWeights, bool allowsWinograd)
      : b(b), target(getCpu(op)), packing(attr::packing.get(op)), hasFixedWeights(hasFixedWeights),
        // Narrow weights are widened only as a product reads them.
        mayTransformInRun(allowsWinograd && hasFixedWeights &&
                          !attr::weightType.get(op->getParentOp())) {
    PackingAttr own = choosePacking(op, hasFixedWeights, allowsWinograd).packing;
    packing = packing ? packing : own;
    mayTransformInRun &= own && own.getWinograd();
  }

  Expr operator()(MatmulOp op) {
    if (isInWords())
      return multiplyInWords(b, op, packing);
    constexpr int64_t fewRows = 4;
    int64_t rank = op.getType().getRank();
    Size rows = sizesOf(op)[rank - 2], columns = sizesOf(op).back();
    // Few columns leave most lanes idle, where dot products fill them.
    bool suitsDots = !op.getTransposeLhs() && (op.getTransposeRhs() || columns == 1) &&
                     op.getDepth().max() >= 4 * target.getLanes(dtypeOf(op.getType()));
    if (suitsDots && (columns.max() <= 2 || (rows.max() <= fewRows && !hasFixedWeights)))
      return {};
    auto oriented = [&](Expr x, bool transposed) {
      return transposed ? x.moveAxis(rank - 1, rank - 2) : x;
    };
    // Packing a cache would copy all of it for each token.
    if (isViewOfCache(op.getRhs()))
      return op.getTransposeRhs()
                 ? Expr()
                 : tiledMatmul(oriented(inMemory(b(op.getLhs())), op.getTransposeLhs()),
                               b(op.getRhs()), {}, target);
    if (packing && !hasFixedWeights && isCheaperTransposed(op)) {
      Expr product = packedMatmul(oriented(inMemory(b(op.getRhs())), !op.getTransposeRhs()),
                                  oriented(b(op.getLhs()), !op.getTransposeLhs()), target);
      return inMemory(oriented(inMemory(product), true));
    }
    Expr lhs = oriented(inMemory(b(op.getLhs())), op.getTransposeLhs());
    Expr rhs = packing ? oriented(b(op.getRhs()), op.getTransposeRhs()) : inMemory(b(op.getRhs()));
    return tiledMatmul(lhs, rhs, packing, target);
  }

  Expr operator()(ConvOp op) {
    if (isInWords())
      return multiplyInWords(b, op, packing);
    return convolve(b(op.getImage()), b(op.getFilter()), op.getGeometry());
  }

  Expr operator()(ConvTransposeOp op) {
    ConvGeometry g = op.getGeometry();
    if (std::optional<ConvGeometry> forward = asForwardConv(g))
      return convolve(b(op.getFeatures()), mirrorFilter(b(op.getFilter()), g), *forward);
    return g.isDepthwise()
               ? Expr()
               : tiledConvTranspose(b(op.getFeatures()), b(op.getFilter()), g, packing, target);
  }

  Expr operator()(ConvFilterOp op) {
    ConvGeometry g = op.getGeometry();
    return g.isDepthwise() ? Expr()
                           : tiledConvFilter(b(op.getImage()), b(op.getFeatures()), g, target);
  }

private:
  bool isInWords() const { return packing && packing.getInWords(); }

  /// With a small batch and a large weight that is being trained, packing the batch and turning the
  /// result back moves less than packing the weight.
  bool isCheaperTransposed(MatmulOp op) const {
    Shape result = sizesOf(op).takeBack(2).typical();
    int64_t depth = op.getDepth().typical();
    return result[0] >= target.getLanes(dtypeOf(op.getType())) &&
           2 * result[0] * (depth + result[1]) < depth * result[1];
  }

  Expr convolve(Expr image, Expr filter, const ConvGeometry &g) {
    if (g.isDepthwise() || spansGroups(g, image.dtype(), target))
      return depthwiseConv(image, filter, g, target);
    if (!packing)
      return {};
    if (packing.getWinograd())
      return winogradConv(image, filter, g, packing, target);
    // The filter is stored untransformed for a smaller image. A large one repays the transform.
    if (mayTransformInRun && image.dtype() == DType::F32)
      if (auto axes = ConvAlgorithm::rank(g, /*hasFixedFilter=*/false, target)[0].axes)
        return winogradConv(image,
                            mergeGroups(throughPacking(splitGroups(filter, g), packing), g.filter),
                            g, chooseWinogradPacking(g, *axes, target, b.location()), target);
    return tiledConv(image, filter, g, packing, target);
  }

  ExprBuilder &b;
  CpuAttr target;
  /// Of the right operand; null if that is read where it is.
  PackingAttr packing;
  bool hasFixedWeights, mayTransformInRun;
};

/// Needs: simplified, channels-last ops.
/// Leaves: each contraction on a CPU marked for a library, rewritten for register tiles with its
/// operands laid out to suit, or as it was, to be computed element by element.
struct SelectPass final : impl::SelectPassBase<SelectPass> {
  using Base::Base;

  LogicalResult select(Operation *op, bool hasFixedWeights) {
    OpBuilder builder(op);
    ExprBuilder b(builder, op->getLoc());
    GeneratedForm form(b, op, hasFixedWeights, !strictMath);
    attr::packing.remove(op);
    if (backend == stringifyEnum(Schedule::OneDnn) && suitsOneDnn(op)) {
      setTiling(op, Schedule::OneDnn);
      return success();
    }
    Expr generated = llvm::TypeSwitch<Operation *, Expr>(op)
                         .Case<MatmulOp, ConvOp, ConvTransposeOp, ConvFilterOp>(form)
                         .Default(Expr());
    if (generated && !b.failed()) {
      if (hasFixedWeights && !strictMath)
        considerStrassen(op, generated);
      op->getResult(0).replaceAllUsesWith(generated);
      op->erase();
    }
    return failure(b.failed());
  }

  void runOnOperation() override {
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    SmallVector<std::pair<Operation *, bool>> contractions;
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cpu))
      if (op->hasTrait<IsContraction>() && !isAttention(getSchedule(op)))
        contractions.emplace_back(op, weightOnly.contains(op->getOperand(1)));
    for (auto [op, hasFixedWeights] : contractions)
      if (failed(select(op, hasFixedWeights)))
        return signalPassFailure();
  }
};

} // namespace

} // namespace ingot::cpu
