#include "passes/select/common/Attention.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cuda/MatmulTile.h"
#include "passes/select/cuda/Passes.h"

namespace ingot::cuda {

#define GEN_PASS_DEF_ATTENTIONPASS
#include "passes/select/cuda/Passes.h.inc"

namespace {

/// Whether `op` is linear in the weights of a row, as long as none of them is NaN.
bool isLinearInWeights(Operation *op, function_ref<bool(Value)> isDerived) {
  auto isZero = [](Value value) {
    auto constant = value.getDefiningOp<ConstantOp>();
    return constant && constant.getScalar().real(0) == 0;
  };
  if (auto test = dyn_cast<CompareOp>(op))
    return op->getOperand(0) == op->getOperand(1) &&
           llvm::all_of(test->getUses(), [](OpOperand &use) {
             return isa<SelectOp>(use.getOwner()) && use.getOperandNumber() == 0;
           });
  if (isa<SelectOp>(op))
    return llvm::all_of(op->getOperands().drop_front(),
                        [&](Value value) { return isDerived(value) || isZero(value); });
  if (isa<MulOp>(op))
    return isDerived(op->getOperand(0)) != isDerived(op->getOperand(1));
  if (isa<DivOp>(op))
    return !isDerived(op->getOperand(1));
  return isa<CastOp>(op) && isFloat(dtypeOf(op->getResult(0)));
}

/// Needs: simplified ops, with softmax decomposed.
/// Leaves: each attention on a GPU as `ingot.row_softmax` between marked products, which
/// `ingot-fuse` makes one kernel of.
struct AttentionPass final : impl::AttentionPassBase<AttentionPass> {
  void runOnOperation() override {
    // A thread keeps its share of a row of queries, and of results, in registers.
    constexpr int64_t widestHead = 256;
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cuda)) {
      auto mix = dyn_cast<MatmulOp>(op);
      auto suits = [&](MatmulOp product) {
        Size width = product == mix ? sizesOf(mix).back() : product.getDepth();
        return dtypeOf(product.getType()) <= DType::F32 && width.max() <= widestHead;
      };
      std::optional<FoundAttention> found = mix ? claimAttention(mix, suits) : std::nullopt;
      if (!found)
        continue;
      MatmulTile tile = MatmulTile::chooseForQueries(sizesOf(mix).dropBack().typical());
      tile.attachTo(found->scores, Schedule::AttentionScores);
      tile.attachTo(mix, Schedule::AttentionValues);
      if (allBetween(found->softmax, mix, isLinearInWeights))
        attr::dividesLast.set(found->scores, mlir::UnitAttr::get(&getContext()));
    }
    eraseDeadOps(getOperation().front());
  }
};

} // namespace
} // namespace ingot::cuda
