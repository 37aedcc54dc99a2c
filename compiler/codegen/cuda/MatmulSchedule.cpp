// Hands `multiplyTiles` its operands and its epilogue as functions. The operands are read through
// their views, which makes a convolution an implicit matrix product.

#include "compiler/codegen/cuda/Accessors.h"
#include "compiler/codegen/cuda/Expressions.h"
#include "compiler/codegen/cuda/Schedule.h"

namespace ingot::cuda {

std::string spell(const MatmulTile &tile) {
  return llvm::formatv("Tile<{0}, {1}, {2}, {3}, {4}>", tile.rows, tile.columns, tile.step,
                       tile.threadRows, tile.threadColumns);
}

Launch scheduleMatmul(ThreadBuilder &b, const KernelResults &results, Operation *op) {
  auto product = dyn_cast<MatmulOp>(op);
  ProductOperand lhs{op->getOperand(0), product && product.getTransposeLhs()};
  ProductOperand rhs{op->getOperand(1), !product || !product.getTransposeRhs()};
  Run leftRun = lhs.findRun(b), rightRun = rhs.findRun(b);
  Value left = lhs.buildReader(b, "left", leftRun), right = rhs.buildReader(b, "right", rightRun);

  Value sums = op->getResult(0);
  DType type = dtypeOf(sums);
  Size rows = lhs.extents()[acrossAxis], columns = rhs.extents()[acrossAxis];
  Run stored{innerAxis, fitWidth(4, columns)};
  Value finish = buildUser(b, "finish", {lhs.extents()[0], rows, columns}, stored, type,
                           [&](ArrayRef<Index> at, Value sum) {
                             results.finish(b, op, locateInBatch(sums, at), b.round(sum, type));
                             return Value();
                           });

  MatmulTile tile = MatmulTile::of(op);
  b.call(
      llvm::formatv("multiplyTiles<{0}, {1}, {2}, {3}, {4}>", spell(b.typeFor(type)), spell(tile),
                    leftRun.str(), rightRun.str(), stored.width),
      {},
      {b.number(rows), b.number(columns), b.number(lhs.extents()[innerAxis]), left, right, finish});
  return {tile.countBlocks(sizesOf(sums)), tile.threads()};
}

} // namespace ingot::cuda
