#include "passes/select/common/Attention.h"

#include "ops/base/Expr.h"
#include "ops/dialect/Decisions.h"
#include "ops/dialect/Signature.h"

#include <cmath>
#include <set>

namespace ingot {
namespace {

using Ops = SmallVector<Operation *>;

/// The reduction of `x` along its last axis that `value` alone stretches back.
ReduceOp matchRowReduction(Value value, ReduceKind kind, Value x) {
  auto stretched = value.hasOneUse() ? value.getDefiningOp<BroadcastOp>() : nullptr;
  auto reduce = stretched ? stretched.getInput().getDefiningOp<ReduceOp>() : nullptr;
  bool matches = reduce && reduce->hasOneUse() && reduce.getKind() == kind &&
                 reduce.getInput() == x && reduce.getAxes() == ArrayRef(rankOf(x) - 1);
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
  if (dtypeOf(scores->getResult(0)) != DType::F32 || !std::isnormal(static_cast<float>(factor)))
    return;
  OpBuilder builder(quotient);
  ExprBuilder b(builder, quotient.getLoc());
  quotient.replaceAllUsesWith((b(quotient.getLhs()) * factor).value());
}

} // namespace

bool allBetween(Value first, Operation *last,
                function_ref<bool(Operation *, function_ref<bool(Value)>)> keeps) {
  llvm::SmallSetVector<Value, 8> derived;
  derived.insert(first);
  for (size_t i = 0; i < derived.size(); ++i)
    for (Operation *user : derived[i].getUsers())
      if (user != last)
        derived.insert_range(user->getResults());
  return llvm::all_of(llvm::drop_begin(derived), [&](Value value) {
    return isa<ReshapeOp>(value.getDefiningOp()) ||
           keeps(value.getDefiningOp(), [&](Value each) { return derived.contains(each); });
  });
}

std::optional<FoundAttention> claimAttention(MatmulOp mix, function_ref<bool(MatmulOp)> suits) {
  if (mix.getTransposeLhs() || mix.getLhs() == mix.getRhs() || !sizesOf(mix).back().isFixed() ||
      !suits(mix))
    return std::nullopt;
  auto holdsMatrices = [&](Operation *op) {
    return sizesOf(op->getResult(0)).takeBack(2) == sizesOf(mix.getLhs()).takeBack(2);
  };
  Operation *softmax = findUpstream({mix}, [&](Operation *op) {
    return holdsMatrices(op) && dtypeOf(op->getResult(0)) == DType::F32 &&
           !matchSoftmax(op).empty();
  });
  if (!softmax)
    return std::nullopt;
  Ops readers = matchSoftmax(softmax);
  Operation *scores = findUpstream(readers, [&](Operation *op) {
    auto product = dyn_cast<MatmulOp>(op);
    return product && holdsMatrices(op) && !isAttention(getSchedule(op)) &&
           product.getDepth().fixed() > 0 && suits(product);
  });
  if (!scores)
    return std::nullopt;
  OpBuilder builder(softmax);
  Value whole =
      ExprBuilder(builder, softmax->getLoc()).create<RowSoftmaxOp>(readers[0]->getOperand(0));
  softmax->getResult(0).replaceAllUsesWith(whole);
  multiplyByReciprocal(scores);
  return FoundAttention{cast<MatmulOp>(scores), whole.getDefiningOp<RowSoftmaxOp>(), mix};
}

} // namespace ingot
