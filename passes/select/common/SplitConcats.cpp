// A kernel tests each position against every part of a concat, and holds a pointer to each. So its
// time and the size of its code grow with the number of parts.

#include "ops/compose/ConvViews.h"
#include "ops/compose/Idioms.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/common/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_SPLITCONCATSPASS
#include "passes/select/common/Passes.h.inc"

namespace {

/// Equal parts are stored end to end, and the concat is a view of that.
Expr joinEqualParts(ExprBuilder &b, ArrayRef<Expr> parts, int64_t axis) {
  auto rows = llvm::map_to_vector(parts, [](Expr part) { return insertAxis(part, 0); });
  Shape shape(parts[0].shape());
  shape[axis] *= std::ssize(parts);
  return inMemory(b.concat(rows, 0)).moveAxis(0, axis).reshape(shape);
}

Expr joinInStages(ExprBuilder &b, SmallVector<Expr> parts, int64_t axis, size_t mostParts) {
  while (parts.size() > mostParts) {
    SmallVector<Expr> old = std::exchange(parts, {});
    for (ArrayRef<Expr> rest = old; !rest.empty();
         rest = rest.drop_front(std::min(mostParts, rest.size())))
      parts.push_back(inMemory(b.concat(rest.take_front(mostParts), axis)));
  }
  return b.concat(parts, axis);
}

/// Whether `part` is cut from a value whose last axis was interleaved, as by a shuffle of channels.
/// Its loop would be cut into very short ones, which a concat's guards do not line up with.
bool isCutFromShuffle(Value part) {
  auto slice = part.getDefiningOp<SliceOp>();
  auto joined = slice ? slice.getInput().getDefiningOp<ReshapeOp>() : nullptr;
  auto turned = joined ? joined.getInput().getDefiningOp<TransposeOp>() : nullptr;
  return turned && turned.getOrder().back() != turned.getType().getRank() - 1 &&
         sizesOf(turned).back() != sizesOf(joined).back();
}

void storeShuffledParts(ConcatOp op) {
  OpBuilder builder(op);
  ExprBuilder b(builder, op.getLoc());
  for (OpOperand &part : op->getOpOperands())
    if (isCutFromShuffle(part.get()))
      part.set(inMemory(b(part.get())));
}

/// Needs: simplified ops.
/// Leaves: no concat of many parts that a run computes, but for those that it can assemble in
/// place.
struct SplitConcatsPass final : impl::SplitConcatsPassBase<SplitConcatsPass> {
  using Base::Base;

  void runOnOperation() override {
    DenseSet<Value> storable = findStorableValues(getOperation());
    for (ConcatOp op : llvm::to_vector(getOperation().getOps<ConcatOp>())) {
      if (storable.contains(op) || op.isContiguous())
        continue;
      storeShuffledParts(op);
      if (op.getNumOperands() <= mostParts)
        continue;
      OpBuilder builder(op);
      ExprBuilder b(builder, op.getLoc());
      auto parts = llvm::map_to_vector(op.getInputs(), [&](Value part) { return b(part); });
      int64_t axis = op.getAxisAttr().getInt();
      op.replaceAllUsesWith(
          llvm::all_equal(op.getOperandTypes()) && !usesVaryingSizes(op)
              ? joinEqualParts(b, parts, axis).value()
              : joinInStages(b, parts, axis, std::max<size_t>(mostParts, 2)).value());
      op.erase();
    }
  }
};

} // namespace
} // namespace ingot
