#include "compiler/codegen/cpu/Select.h"

#include "compiler/codegen/LibraryCall.h"
#include "compiler/codegen/cpu/TiledProducts.h"
#include "compiler/codegen/cpu/Winograd.h"
#include "ops/Ops.h"
#include "ops/Signature.h"
#include "passes/WeightAnalysis.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_SELECTPASS
#include "compiler/codegen/cpu/Select.h.inc"

namespace {

/// Builds the generated form of one contraction. Each method gives null where the op is best left
/// to the element-by-element schedule.
class GeneratedForm {
public:
  GeneratedForm(ExprBuilder &b, const Target &target, bool hasFixedWeights, bool allowsWinograd)
      : b(b), target(target), hasFixedWeights(hasFixedWeights), allowsWinograd(allowsWinograd) {}

  Expr operator()(MatmulOp op) {
    // Packing pays if it is done once, or if several tiles of rows then read long panels.
    constexpr int64_t manyRows = 16, fewRows = 4, shortSum = 64;
    int64_t rank = op.getType().getRank(), rows = shapeOf(op)[rank - 2];
    // Few columns leave most lanes idle, where dot products fill them.
    bool suitsDots = !op.getTransposeLhs() && (op.getTransposeRhs() || shapeOf(op).back() == 1) &&
                     op.getDepth() >= 4 * target.lanes(dtypeOf(op.getType()));
    if (suitsDots && (shapeOf(op).back() <= 2 || (rows <= fewRows && !hasFixedWeights)))
      return {};
    bool packs =
        hasFixedWeights || op.getTransposeRhs() || (rows >= manyRows && op.getDepth() > shortSum);
    auto oriented = [&](Expr x, bool transposed) {
      return transposed ? x.moveAxis(rank - 1, rank - 2) : x;
    };
    if (packs && !hasFixedWeights && isCheaperTransposed(op)) {
      Expr product = tiledMatmul(oriented(inMemory(b(op.getRhs())), !op.getTransposeRhs()),
                                 oriented(b(op.getLhs()), !op.getTransposeLhs()), packs, target);
      return inMemory(oriented(inMemory(product), true));
    }
    Expr lhs = oriented(inMemory(b(op.getLhs())), op.getTransposeLhs());
    Expr rhs = packs ? oriented(b(op.getRhs()), op.getTransposeRhs()) : inMemory(b(op.getRhs()));
    return packs && rank == 2 ? tiledLongMatmul(lhs, rhs, target)
                              : tiledMatmul(lhs, rhs, packs, target);
  }

  Expr operator()(ConvOp op) {
    return convolve(b(op.getImage()), b(op.getFilter()), op.getGeometry());
  }

  Expr operator()(ConvTransposeOp op) {
    ConvGeometry g = op.getGeometry();
    if (std::optional<ConvGeometry> forward = asForwardConv(g))
      return convolve(b(op.getFeatures()), mirrorFilter(b(op.getFilter()), g), *forward);
    return isDepthwise(g) ? Expr()
                          : tiledConvTranspose(b(op.getFeatures()), b(op.getFilter()), g, target);
  }

  Expr operator()(ConvFilterOp op) {
    ConvGeometry g = op.getGeometry();
    return isDepthwise(g) ? Expr()
                          : tiledConvFilter(b(op.getImage()), b(op.getFeatures()), g, target);
  }

private:
  /// With a small batch and a large weight that is being trained, packing the batch and turning the
  /// result back moves less than packing the weight.
  bool isCheaperTransposed(MatmulOp op) const {
    ArrayRef<int64_t> result = shapeOf(op).take_back(2);
    return result[0] >= target.lanes(dtypeOf(op.getType())) &&
           2 * result[0] * (op.getDepth() + result[1]) < op.getDepth() * result[1];
  }

  /// Then neighbouring features read neighbouring channels, and share no product.
  static bool isDepthwise(const ConvGeometry &g) {
    return g.groups > 1 && g.channelsPerGroup() == 1 && g.featuresPerGroup() == 1;
  }

  Expr convolve(Expr image, Expr filter, const ConvGeometry &g) {
    if (isDepthwise(g))
      return depthwiseConv(image, filter, g, target);
    if (allowsWinograd && image.dtype() == DType::F32)
      if (std::optional<int64_t> tile = chooseWinogradTile(g, hasFixedWeights, target))
        return winogradConv(image, filter, g, *tile, target);
    return tiledConv(image, filter, g, target);
  }

  ExprBuilder &b;
  const Target &target;
  bool hasFixedWeights, allowsWinograd;
};

/// Needs: simplified, channels-last ops.
/// Leaves: each contraction on a CPU marked for a library, rewritten for register tiles with its
/// operands laid out to suit, or as it was, to be computed element by element.
struct SelectPass final : impl::SelectPassBase<SelectPass> {
  using Base::Base;

  LogicalResult select(Operation *op, const Target &target, bool hasFixedWeights) {
    if (backend == oneDnnName && describeForLibrary(op)) {
      op->setAttr(attr::library, mlir::StringAttr::get(&getContext(), oneDnnName));
      return success();
    }
    OpBuilder builder(op);
    ExprBuilder b(builder, op->getLoc());
    Expr generated = llvm::TypeSwitch<Operation *, Expr>(op)
                         .Case<MatmulOp, ConvOp, ConvTransposeOp, ConvFilterOp>(
                             GeneratedForm(b, target, hasFixedWeights, !strictMath))
                         .Default(Expr());
    if (generated && !b.failed()) {
      op->getResult(0).replaceAllUsesWith(generated);
      op->erase();
    }
    return failure(b.failed());
  }

  void runOnOperation() override {
    Expected<Target> target = Target::lookUp(cpu);
    if (!target) {
      mlir::emitError(getOperation().getLoc(), llvm::toString(target.takeError()));
      return signalPassFailure();
    }
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    SmallVector<std::pair<Operation *, bool>> contractions;
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cpu))
      if (op->hasTrait<IsContraction>() && !op->hasAttr(attr::attention))
        contractions.emplace_back(op, weightOnly.contains(op->getOperand(1)));
    for (auto [op, hasFixedWeights] : contractions)
      if (failed(select(op, *target, hasFixedWeights)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace ingot::cpu
