#include "passes/select/common/BlockWeights.h"

#include "ops/compose/BlockCodes.h"
#include "ops/compose/Idioms.h"
#include "passes/analysis/WeightAnalysis.h"

namespace ingot {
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

Expr replaceReader(ExprBuilder &b, Operation *op,
                   function_ref<Expr(MatmulOp, Expr, DecodeOp)> multiply) {
  if (auto gather = dyn_cast<GatherOp>(op))
    return gatherBlocks(b, gather);
  auto product = dyn_cast<MatmulOp>(op);
  DecodeOp weights = product ? findDecode(product.getRhs(), !product.getTransposeRhs()) : nullptr;
  if (!weights)
    return {};
  Expr lhs = b(product.getLhs()).moveAxis(product.getTransposeLhs(), 0).widened();
  return multiply(product, padRows(lhs, sizesOf(weights)[1]), weights);
}

} // namespace

LogicalResult keepWeightsInBlocks(func::FuncOp function, DeviceKind kind,
                                  function_ref<Expr(MatmulOp, Expr, DecodeOp)> multiply) {
  if (function.getOps<DecodeOp>().empty())
    return success();
  for (Operation *op : findRunTimeWork(function, kind)) {
    OpBuilder builder(op);
    ExprBuilder b(builder, op->getLoc());
    if (Value old = op->getResult(0); Expr narrow = replaceReader(b, op, multiply))
      old.replaceAllUsesWith(narrow.cast(dtypeOf(old)));
    if (b.failed())
      return failure();
  }
  eraseDeadOps(function.front());
  DenseSet<Value> weightOnly = findWeightOnlyValues(function);
  for (DecodeOp left : function.getOps<DecodeOp>())
    if (weightOnly.contains(left) && getIntendedDevice(left).getKind() == kind) {
      mlir::emitRemark(left.getLoc(), "these weights are stored as floats, since only a gather or "
                                      "a product along the blocks reads codes");
      break;
    }
  return success();
}

} // namespace ingot
