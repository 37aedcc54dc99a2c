#include "ops/compose/ConvViews.h"
#include "ops/dialect/Ops.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Packing.h"
#include "passes/select/cpu/Passes.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_SHAREPACKINGSPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

struct Reader {
  Operation *op;
  PackingChoice alone;
};

/// All that decides which packings `op` can read, but for its weight. Padding is not among it,
/// since that may follow the size of the image.
Attribute describeReading(Operation *op) {
  mlir::Builder b(op);
  auto describe = [&](const ConvGeometry &g, bool isForward) {
    return b.getDenseI64ArrayAttr(join({isForward, g.groups, g.strides, g.dilations}));
  };
  if (auto conv = dyn_cast<ConvOp>(op))
    return describe(conv.getGeometry(), /*isForward=*/true);
  if (auto conv = dyn_cast<ConvTransposeOp>(op))
    return b.getArrayAttr(
        describe(conv.getGeometry(), asForwardConv(conv.getGeometry()).has_value()));
  return b.getBoolAttr(cast<MatmulOp>(op).getTransposeRhs());
}

/// Of the smallest packings, that of the reader which does the most work. The others can follow it
/// at little cost, since they wait for their weights more than they compute.
PackingAttr agree(ArrayRef<Reader> readers) {
  constexpr double mostPadding = 1.03;
  auto sizeOf = [](const Reader &reader) { return static_cast<double>(reader.alone.elements); };
  double allowed = mostPadding * sizeOf(std::ranges::min(readers, {}, sizeOf));
  auto claimOf = [&](const Reader &reader) {
    return sizeOf(reader) <= allowed ? reader.alone.rows : 0;
  };
  return std::ranges::max(readers, {}, claimOf).alone.packing;
}

/// Needs: simplified, channels-last ops, in a module that holds all the variants.
/// Leaves: one `ingot.packing` on all the contractions on CPUs that read a weight in the same way.
struct SharePackingsPass final : impl::SharePackingsPassBase<SharePackingsPass> {
  using Base::Base;

  void runOnOperation() override {
    llvm::MapVector<std::pair<Attribute, Attribute>, SmallVector<Reader>> readers;
    for (func::FuncOp function : listVariantFunctions(getOperation())) {
      DenseMap<Value, Attribute> formulas = findWeightFormulas(function);
      for (Operation *op : findRunTimeWork(function, DeviceKind::Cpu)) {
        Attribute weight =
            op->hasTrait<IsContraction>() ? formulas.lookup(op->getOperand(1)) : Attribute();
        if (!weight || isAttention(getSchedule(op)))
          continue;
        if (PackingChoice alone = choosePacking(op, /*isFixed=*/true, !strictMath); alone.packing)
          readers[{weight, describeReading(op)}].push_back({op, alone});
      }
    }
    for (const auto &[reading, all] : readers) {
      PackingAttr packing = agree(all);
      for (const Reader &reader : all)
        attr::packing.set(reader.op, packing);
    }
  }
};

} // namespace

} // namespace ingot::cpu
