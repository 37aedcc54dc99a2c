#include "ops/compose/BlockCodes.h"
#include "ops/compose/ConvViews.h"
#include "ops/dialect/Ops.h"
#include "passes/adapt/Passes.h"
#include "passes/analysis/WeightAnalysis.h"

namespace ingot {

#define GEN_PASS_DEF_QUANTIZEWEIGHTSPASS
#include "passes/adapt/Passes.h.inc"

namespace {

constexpr int64_t quantizedBlock = 32;

/// A weight as [features, depth], by what it is a view of. Readers that agree on this share codes.
struct WeightMatrix {
  /// `isTransposed` tells whether `value` is [depth, features].
  static WeightMatrix of(Value value, bool isTransposed) {
    while (Operation *op = value.getDefiningOp()) {
      if (!isa<TransposeOp, CastOp>(op) || !isFloat(dtypeOf(op->getOperand(0))))
        break;
      if (auto transpose = dyn_cast<TransposeOp>(op))
        isTransposed ^= transpose.getOrder()[0] == 1;
      value = op->getOperand(0);
    }
    return {value, isTransposed};
  }

  Value source;
  bool isTransposed;
};

class Quantizer {
public:
  Quantizer(func::FuncOp function, int64_t bits)
      : storable(findStorableValues(function)), bits(bits) {}

  Expr rewrite(ExprBuilder &b, MatmulOp op) {
    if (rankOf(op) != 2 || !suits(op.getRhs(), op.getDepth()))
      return {};
    return multiply(b(op.getLhs()).moveAxis(op.getTransposeLhs(), 0),
                    WeightMatrix::of(op.getRhs(), !op.getTransposeRhs()));
  }

  Expr rewrite(ExprBuilder &b, ConvOp op) {
    ConvGeometry g = op.getGeometry();
    int64_t depth = product(ArrayRef(g.filter).drop_back());
    if (g.groups != 1 || !suits(op.getFilter(), depth))
      return {};
    Expr windows = unfold(padImage(b(op.getImage()), g), g).reshape({g.windowCount(), depth});
    Expr filter = b(op.getFilter()).reshape({depth, g.featureCount()});
    return multiply(windows, {filter, /*isTransposed=*/true}).reshape(g.features);
  }

  /// Tables of positions and of rotations are small or narrow, and need their digits.
  Expr rewrite(ExprBuilder &b, GatherOp op) {
    constexpr int64_t fewestWords = 1 << 14, narrowest = 257;
    auto rows = op.getTable().getDefiningOp<ReshapeOp>();
    if (!rows || sizesOf(rows.getInput()) != sizesOf(rows).dropFront() ||
        !suits(rows.getInput(), sizesOf(rows)[2]))
      return {};
    ArrayRef<int64_t> shape = shapeOf(rows);
    WeightMatrix table = WeightMatrix::of(rows.getInput(), /*isTransposed=*/false);
    if (!decoded.contains({table.source, table.isTransposed}) &&
        (shape[1] < fewestWords || shape[2] < narrowest))
      return {};
    return b.create<GatherOp>(b(decode(table)).sliceAxis(1, 0, shape[2]).reshape(shape),
                              op.getIndices());
  }

private:
  bool suits(Value weight, const Size &depth) const {
    constexpr int64_t fewestElements = 1024;
    return storable.contains(weight) && isFloat(dtypeOf(weight)) && dtypeOf(weight) != DType::F64 &&
           depth.constant() >= quantizedBlock && product(shapeOf(weight)) >= fewestElements;
  }

  static Expr markAsLossy(Expr x) {
    attr::lossy.set(x.value().getDefiningOp(), x.builder().ops().getUnitAttr());
    return x;
  }

  Value decode(WeightMatrix matrix) {
    Value &weights = decoded[{matrix.source, matrix.isTransposed}];
    if (weights)
      return weights;
    OpBuilder builder(matrix.source.getContext());
    builder.setInsertionPointAfterValue(matrix.source);
    ExprBuilder b(builder, matrix.source.getLoc());
    Expr values = splitBlocks(b(matrix.source).moveAxis(matrix.isTransposed, 0), quantizedBlock);
    Expr scales = b.create<BlockScalesOp>(values, bits);
    Expr codes = b.create<EncodeOp>(values, scales, bits);
    return weights = markAsLossy(b.create<DecodeOp>(codes, scales, Value(), bits));
  }

  Expr multiply(Expr lhs, WeightMatrix rhs) {
    ExprBuilder &b = lhs.builder();
    Expr weights = b(decode(rhs));
    Expr rounded =
        b.create<RoundBlocksOp>(padRows(lhs.widened(), weights.sizes()[1]), quantizedBlock);
    return matmul(markAsLossy(rounded), weights, /*transposeLhs=*/false, /*transposeRhs=*/true);
  }

  DenseSet<Value> storable;
  int64_t bits;
  DenseMap<std::pair<Value, int>, Value> decoded;
};

/// Needs: no gradients.
/// Leaves: `ingot.decode` for the large weights of products, dense convolutions and embeddings.
struct QuantizeWeightsPass final : impl::QuantizeWeightsPassBase<QuantizeWeightsPass> {
  using Base::Base;

  template <typename Op>
  void rewriteAll(Quantizer &quantizer, ArrayRef<Operation *> work) {
    for (Operation *op : llvm::make_filter_range(work, llvm::IsaPred<Op>)) {
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      Value old = op->getResult(0);
      if (Expr quantized = quantizer.rewrite(b, cast<Op>(op)))
        old.replaceAllUsesWith(quantized.cast(dtypeOf(old)));
      if (b.failed())
        return signalPassFailure();
    }
  }

  void runOnOperation() override {
    SmallVector<Operation *> work = findRunTimeWork(getOperation());
    Quantizer quantizer(getOperation(), bits);
    rewriteAll<MatmulOp>(quantizer, work);
    rewriteAll<ConvOp>(quantizer, work);
    // Last, when it is known which tables are a product's weights too.
    rewriteAll<GatherOp>(quantizer, work);
    eraseDeadOps(getOperation().front());
  }
};

} // namespace
} // namespace ingot
