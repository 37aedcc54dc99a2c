#include "ops/dialect/Ops.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/simplify/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_FOLDBATCHNORMPASS
#include "passes/simplify/Passes.h.inc"

namespace {

template <typename Op>
Op getSoleReaderInput(Value value) {
  return value.hasOneUse() ? value.getDefiningOp<Op>() : nullptr;
}

/// Rewrites `batch_norm(transpose(contraction(x, w) + bias))`, with or without the transpose and
/// the bias, to `transpose(contraction(x, w * scale) + ((bias - mean) * scale + offset))`.
///
/// The scaled weights are a new value, so other readers of `w` keep the old.
void fold(BatchNormOp norm, const DenseSet<Value> &weightOnly) {
  auto isFixed = [&](Value value) { return weightOnly.contains(value); };
  if (!llvm::all_of(norm.getOperands().drop_front(), isFixed))
    return;

  Value source = norm.getInput();
  int64_t rank = norm.getType().getRank();
  Axes order = sequence(0, rank);
  if (auto transpose = getSoleReaderInput<TransposeOp>(source)) {
    order = Shape(transpose.getOrder());
    source = transpose.getInput();
  }
  if (order[norm.getAxis()] != rank - 1)
    return;

  Value bias;
  if (auto add = getSoleReaderInput<AddOp>(source)) {
    auto stretched = add.getRhs().getDefiningOp<BroadcastOp>();
    bias = stretched ? stretched.getInput() : add.getRhs();
    if (!isFixed(bias))
      return;
    source = add.getLhs();
  }

  Operation *contraction = getSoleReaderInput<ConvOp>(source);
  auto product = getSoleReaderInput<MatmulOp>(source);
  if (product)
    contraction = product;
  if (!contraction || !isFixed(contraction->getOperand(1)))
    return;

  OpBuilder builder(norm);
  ExprBuilder b(builder, contraction->getLoc());
  int64_t featureAxis = product && product.getTransposeRhs() ? rank - 2 : rank - 1;
  Expr scale = b(norm.getScale()), mean = b(norm.getMean());
  Expr weights = b(contraction->getOperand(1)) * scale.alongAxis(featureAxis, rank);
  Operation *scaled = builder.clone(*contraction);
  scaled->setOperand(1, weights);

  ExprBuilder after(builder, norm.getLoc());
  Expr shift = (bias ? after(bias) - mean : -after(mean)) * scale + after(norm.getOffset());
  norm.replaceAllUsesWith((after(scaled->getResult(0)) + shift).transpose(order).value());
  norm.erase();
}

/// Leaves dead ops behind for `ingot-simplify`.
struct FoldBatchNormPass final : impl::FoldBatchNormPassBase<FoldBatchNormPass> {
  void runOnOperation() override {
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    for (BatchNormOp norm : llvm::to_vector(getOperation().getOps<BatchNormOp>()))
      if (!weightOnly.contains(norm))
        fold(norm, weightOnly);
  }
};

} // namespace
} // namespace ingot
