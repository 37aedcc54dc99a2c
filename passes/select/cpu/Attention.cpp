#include "passes/select/common/Attention.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Passes.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_ATTENTIONPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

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
    auto suits = [&](MatmulOp op) {
      return dtypeOf(op.getType()) == DType::F32 &&
             sizesOf(op).takeBack(2)[0].max() >= fewestQueries;
    };
    SmallVector<FoundAttention> all;
    for (Operation *op : findRunTimeWork(function, DeviceKind::Cpu)) {
      auto mix = dyn_cast<MatmulOp>(op);
      if (auto found = mix ? claimAttention(mix, suits) : std::nullopt) {
        setTilings(found->scores, mix);
        all.push_back(*found);
      }
    }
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
