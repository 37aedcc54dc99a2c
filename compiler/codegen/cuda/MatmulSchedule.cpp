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

namespace {

class MatmulSchedule {
public:
  MatmulSchedule(ThreadBuilder &b, const KernelResults &results, Operation *op)
      : b(b), results(results), op(op), sums(op->getResult(0)), tile(MatmulTile::of(op)) {
    auto product = dyn_cast<MatmulOp>(op);
    lhs = {op->getOperand(0), product && product.getTransposeLhs()};
    rhs = {op->getOperand(1), !product || !product.getTransposeRhs()};
    extents = {lhs.extents()[0], lhs.extents()[acrossAxis], rhs.extents()[acrossAxis]};
    depth = lhs.extents()[innerAxis];
  }

  /// Where the rows vary, a run with few of them takes dot products, as a decoder does for a token.
  Launch build() {
    Size rows = extents[acrossAxis];
    Launch launch{tile.countBlocks(extents), tile.threads()};
    if (rows.isFixed() || rows.min() > fewRows) {
      callForTiles();
      return launch;
    }
    Sizes few{extents[0], minOf(rows, fewRows), extents[innerAxis]};
    ThreadGroup group = chooseDotGroup(*op->getBlock(), depth.typical());
    Size isFew = clamp(fewRows + 1 - rows, 0, 1);
    launch.blocks =
        maxOf(launch.blocks, isFew * ceilDiv(few.product(), launch.threads / group.size));
    auto takeDots = [&] {
      b.forItems(few.product(), group, launch, [&](const Index &item) {
        Indices at = locateInBatch(sums, b.materialize(delinearize(item, few), few));
        Value sum = b.read(sums, at);
        b.onFirstMember([&] { results.finish(b, op, at, sum); });
      });
    };
    b.branch(b.isBelow(rows, fewRows + 1), takeDots, [&] { callForTiles(); });
    return launch;
  }

private:
  void callForTiles() {
    Run leftRun = lhs.findRun(b), rightRun = rhs.findRun(b);
    Value left = lhs.buildReader(b, "left", leftRun), right = rhs.buildReader(b, "right", rightRun);
    DType type = dtypeOf(sums);
    Run stored{innerAxis, fitWidth(4, extents[innerAxis])};
    Value finish =
        buildUser(b, "finish", extents, stored, type, [&](ArrayRef<Index> at, Value sum) {
          results.finish(b, op, locateInBatch(sums, at), b.round(sum, type));
          return Value();
        });
    b.call(llvm::formatv("multiplyTiles<{0}, {1}, {2}, {3}, {4}>", spell(b.typeFor(type)),
                         spell(tile), leftRun.str(), rightRun.str(), stored.width),
           {},
           {b.number(extents[acrossAxis]), b.number(extents[innerAxis]), b.number(depth), left,
            right, finish});
  }

  ThreadBuilder &b;
  const KernelResults &results;
  Operation *op;
  Value sums;
  MatmulTile tile;
  ProductOperand lhs, rhs;
  /// The batch, the rows and the columns.
  Sizes extents;
  Size depth;
};

} // namespace

Launch scheduleMatmul(ThreadBuilder &b, const KernelResults &results, Operation *op) {
  return MatmulSchedule(b, results, op).build();
}

} // namespace ingot::cuda
