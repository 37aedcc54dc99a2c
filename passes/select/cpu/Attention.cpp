// Attention is a softmax between two products. Whatever lies between the three, such as a scale, a
// mask or dropout, need only keep each element's position.

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Passes.h"
#include "passes/select/cpu/RegisterTile.h"

#include <cmath>
#include <set>

namespace ingot::cpu {

#define GEN_PASS_DEF_ATTENTIONPASS
#include "passes/select/cpu/Passes.h.inc"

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
  if (!std::isnormal(static_cast<float>(factor)))
    return;
  OpBuilder builder(quotient);
  ExprBuilder b(builder, quotient.getLoc());
  quotient.replaceAllUsesWith((b(quotient.getLhs()) * factor).value());
}

/// The tiles of both products have the same rows, and so have their blocks.
void setTilings(MatmulOp scores, MatmulOp mix) {
  constexpr DType f32 = DType::F32;
  CpuAttr target = getCpu(mix);
  Product values = Product::of(mix.getLhs(), sizesOf(mix).back());
  Size queries = values.rows, keys = values.depth;
  auto tilesOf = [&](int64_t height) {
    return std::pair(RegisterTile::widest(height, keys, f32, target),
                     RegisterTile::widest(height, values.columns, f32, target));
  };
  auto cyclesOf = [&](int64_t height) {
    auto [first, second] = tilesOf(height);
    return first.cycles(queries, keys, f32, target) *
               static_cast<double>(scores.getDepth().typical()) +
           second.cycles(queries, values.columns, f32, target) *
               static_cast<double>(keys.typical());
  };
  int64_t height = std::ranges::min(
      sequence(1, std::min(RegisterTile::mostRows, queries.max()) + 1), {}, cyclesOf);

  // Enough blocks for threads to share evenly, as long as each repays its packing.
  constexpr int64_t wantedUnits = 8, fewestTiles = 8;
  int64_t blocks = ceilDiv(wantedUnits, std::max<int64_t>(values.batches.min(), 1));
  int64_t tiles = ceilDiv(blocks == 1 ? queries.max() : queries.typical(), height);
  int64_t perBlock =
      std::min(ceilDiv(queries.max(), height), std::max(ceilDiv(tiles, blocks), fewestTiles));
  auto [first, second] = tilesOf(height);
  setTiling(scores, Schedule::AttentionScores, {height, first.columns},
            {perBlock * height, keys.max()});
  setTiling(mix, Schedule::AttentionValues, {height, second.columns},
            {perBlock * height, values.columns.max()});
}

/// Whether `keeps` holds for each op between `first` and `last`. It is told which values follow
/// from `first`.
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

/// Whether a key that is hidden for a score of 0 is so for any, and then adds nothing to the
/// result.
bool hasPlainMask(Operation *scores, RowSoftmaxOp softmax, MatmulOp mix) {
  auto isConstant = [](Value value) {
    return llvm::isa_and_nonnull<ConstantOp>(value.getDefiningOp());
  };
  auto staysHidden = [&](Operation *op, function_ref<bool(Value)>) {
    return isa<AddOp, MaxOp, SelectOp, TanhOp>(op) ||
           (isa<MulOp, DivOp>(op) && isConstant(op->getOperand(1)));
  };
  auto staysZero = [&](Operation *op, function_ref<bool(Value)> isDerived) {
    auto isZero = [&](Value value) {
      return isDerived(value) ||
             (isConstant(value) && value.getDefiningOp<ConstantOp>().getScalar().real(0) == 0);
    };
    return dtypeOf(op->getResult(0)) == DType::Bool ||
           (isa<SelectOp>(op) && llvm::all_of(op->getOperands().drop_front(), isZero));
  };
  return mix.getDepth().min() > 0 && llvm::isInt<32>(mix.getDepth().max()) &&
         allBetween(scores->getResult(0), softmax, staysHidden) &&
         allBetween(softmax, mix, staysZero);
}

struct Recognized {
  MatmulOp scores;
  RowSoftmaxOp softmax;
  MatmulOp mix;
};

std::optional<Recognized> recognize(MatmulOp mix, int64_t fewestQueries) {
  Sizes matrix = sizesOf(mix.getLhs()).takeBack(2);
  if (mix.getTransposeLhs() || mix.getLhs() == mix.getRhs() || matrix[0].max() < fewestQueries ||
      !sizesOf(mix).back().isFixed())
    return std::nullopt;
  auto holdsMatrices = [&](Operation *op) {
    return dtypeOf(op->getResult(0)) == DType::F32 &&
           sizesOf(op->getResult(0)).takeBack(2) == matrix;
  };
  Operation *softmax = findUpstream(
      {mix}, [&](Operation *op) { return holdsMatrices(op) && !matchSoftmax(op).empty(); });
  if (!softmax || dtypeOf(mix.getType()) != DType::F32)
    return std::nullopt;
  Ops readers = matchSoftmax(softmax);
  Operation *scores = findUpstream(readers, [&](Operation *op) {
    return isa<MatmulOp>(op) && holdsMatrices(op) && !isAttention(getSchedule(op)) &&
           cast<MatmulOp>(op).getDepth().fixed() > 0;
  });
  if (!scores)
    return std::nullopt;
  OpBuilder builder(softmax);
  Value whole =
      ExprBuilder(builder, softmax->getLoc()).create<RowSoftmaxOp>(readers[0]->getOperand(0));
  softmax->getResult(0).replaceAllUsesWith(whole);
  multiplyByReciprocal(scores);
  setTilings(cast<MatmulOp>(scores), mix);
  return Recognized{cast<MatmulOp>(scores), whole.getDefiningOp<RowSoftmaxOp>(), mix};
}

/// Needs: simplified ops, with softmax decomposed.
/// Leaves: each attention on a CPU as `ingot.row_softmax` between marked products, which
/// `ingot-fuse` makes one kernel of.
struct AttentionPass final : impl::AttentionPassBase<AttentionPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    bool decodes = llvm::any_of(llvm::seq(function.getNumResults()), [&](unsigned result) {
      return Port::ofResult(function, result).has(attr::kept);
    });
    // With fewer queries the scores are small, and packing the keys would not pay.
    int64_t fewestQueries = decodes ? 1 : 4;
    SmallVector<Recognized> all;
    for (Operation *op : findRunTimeWork(function, DeviceKind::Cpu))
      if (auto found =
              isa<MatmulOp>(op) ? recognize(cast<MatmulOp>(op), fewestQueries) : std::nullopt)
        all.push_back(*found);
    eraseDeadOps(function.front());
    if (!decodes)
      return;
    for (auto [scores, softmax, mix] : all) {
      attr::decodes.set(scores, mlir::UnitAttr::get(&getContext()));
      if (!strictMath && hasPlainMask(scores, softmax, mix))
        attr::skipsHidden.set(scores, mlir::UnitAttr::get(&getContext()));
    }
  }
};

} // namespace
} // namespace ingot::cpu
