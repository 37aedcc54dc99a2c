// Attention is a softmax between two products. Whatever lies between the three, such as a scale, a
// mask or dropout, need only keep each element's position.

#include "compiler/codegen/cpu/Select.h"
#include "ops/Expr.h"
#include "ops/Ops.h"
#include "ops/Signature.h"
#include "passes/WeightAnalysis.h"

#include <cmath>
#include <set>

namespace ingot::cpu {

#define GEN_PASS_DEF_ATTENTIONPASS
#include "compiler/codegen/cpu/Select.h.inc"

namespace {

using Ops = SmallVector<Operation *>;

/// The reduction of `x` along its last axis that `value` alone stretches back.
ReduceOp matchRowReduction(Value value, ReduceKind kind, Value x) {
  auto stretched = value.hasOneUse() ? value.getDefiningOp<BroadcastOp>() : nullptr;
  auto reduce = stretched ? stretched.getInput().getDefiningOp<ReduceOp>() : nullptr;
  bool matches = reduce && reduce->hasOneUse() && reduce.getKind() == kind &&
                 reduce.getInput() == x && reduce.getAxes() == ArrayRef(std::ssize(shapeOf(x)) - 1);
  return matches ? reduce : nullptr;
}

/// If `op` ends a softmax along the last axis, the two ops that read its input first.
Ops matchSoftmax(Operation *op) {
  auto powers = isa<DivOp>(op) ? op->getOperand(0).getDefiningOp<ExpOp>() : nullptr;
  auto shifted = powers ? powers.getX().getDefiningOp<SubOp>() : nullptr;
  if (!shifted || !shifted->hasOneUse() || !powers.getResult().hasNUses(2) ||
      !matchRowReduction(op->getOperand(1), ReduceKind::Sum, powers))
    return {};
  ReduceOp largest = matchRowReduction(shifted.getRhs(), ReduceKind::Max, shifted.getLhs());
  return largest ? Ops{shifted, largest} : Ops();
}

/// The latest op that `isGoal`, among those that only `readers` need for their first operand, by
/// way of a few ops on the same device that keep positions.
Operation *findUpstream(const Ops &readers, function_ref<bool(Operation *)> isGoal) {
  constexpr size_t mostOps = 16, mostReshapes = 2;
  auto isLater = [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); };
  std::set<Operation *, decltype(isLater)> pending;
  auto reach = [&](Value value) {
    if (Operation *producer = value.getDefiningOp())
      pending.insert(producer);
  };
  reach(readers[0]->getOperand(0));
  Ops inside = readers;
  for (size_t reshapes = 0; !pending.empty() && inside.size() < mostOps;) {
    Operation *op = pending.extract(pending.begin()).value();
    if (getIntendedDevice(op) != getIntendedDevice(readers[0]) ||
        !llvm::all_of(op->getUsers(),
                      [&](Operation *user) { return llvm::is_contained(inside, user); }))
      continue;
    if (isGoal(op))
      return op;
    if (op->hasTrait<IsElementwise>() || (isa<ReshapeOp>(op) && ++reshapes <= mostReshapes)) {
      inside.push_back(op);
      llvm::for_each(op->getOperands(), reach);
    }
  }
  return nullptr;
}

/// A division of each score by the root of the width would take as long as its exponential.
void multiplyByReciprocal(Operation *scores) {
  auto quotient = dyn_cast<DivOp>(*scores->user_begin());
  auto divisor = quotient ? quotient.getRhs().getDefiningOp<ConstantOp>() : nullptr;
  double factor = divisor ? 1 / divisor.getScalar().real(0) : 0;
  if (!std::isnormal(static_cast<float>(factor)))
    return;
  OpBuilder builder(quotient);
  ExprBuilder b(builder, quotient.getLoc());
  quotient.replaceAllUsesWith((b(quotient.getLhs()) * factor).value());
}

void recognize(MatmulOp mix) {
  // With fewer queries the scores are small, and packing the keys would not pay.
  constexpr int64_t fewestQueries = 4;
  ArrayRef<int64_t> matrix = shapeOf(mix.getLhs()).take_back(2);
  if (mix.getTransposeLhs() || mix.getLhs() == mix.getRhs() || matrix[0] < fewestQueries)
    return;
  auto holdsMatrices = [&](Operation *op) {
    return dtypeOf(op->getResult(0)) == DType::F32 &&
           shapeOf(op->getResult(0)).take_back(2) == matrix;
  };
  Operation *softmax = findUpstream(
      {mix}, [&](Operation *op) { return holdsMatrices(op) && !matchSoftmax(op).empty(); });
  if (!softmax || dtypeOf(mix.getType()) != DType::F32)
    return;
  Ops readers = matchSoftmax(softmax);
  Operation *scores = findUpstream(readers, [&](Operation *op) {
    return isa<MatmulOp>(op) && holdsMatrices(op) && !op->hasAttr(attr::attention) &&
           cast<MatmulOp>(op).getDepth() > 0;
  });
  if (!scores)
    return;
  OpBuilder builder(softmax);
  Value whole =
      ExprBuilder(builder, softmax->getLoc()).create<RowSoftmaxOp>(readers[0]->getOperand(0));
  softmax->getResult(0).replaceAllUsesWith(whole);
  multiplyByReciprocal(scores);
  scores->setAttr(attr::attention, builder.getStringAttr(scoresPart));
  mix->setAttr(attr::attention, builder.getStringAttr(mixPart));
}

/// Needs: simplified ops, with softmax decomposed.
/// Leaves: each attention on a CPU as `ingot.row_softmax` between marked products, which
/// `ingot-fuse` makes one kernel of.
struct AttentionPass final : impl::AttentionPassBase<AttentionPass> {
  void runOnOperation() override {
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cpu))
      if (auto product = dyn_cast<MatmulOp>(op))
        recognize(product);
    eraseDeadOps(getOperation().front());
  }
};

} // namespace
} // namespace ingot::cpu
