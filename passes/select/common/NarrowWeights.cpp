#include "ops/base/Expr.h"
#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/common/Passes.h"

#include <cmath>

namespace ingot {

#define GEN_PASS_DEF_NARROWWEIGHTSPASS
#include "passes/select/common/Passes.h.inc"

namespace {

/// The use of a stored weight that `use` is a view of; null if there is none.
OpOperand *findWeight(OpOperand *use, const DenseSet<Value> &storable) {
  while (!storable.contains(use->get())) {
    Operation *view = use->get().getDefiningOp();
    if (!view || view->getNumOperands() != 1 ||
        !(view->hasTrait<IsFree>() || isa<InMemoryOp>(view)))
      return nullptr;
    use = &view->getOpOperand(0);
  }
  return use;
}

/// The narrow type that `weight` was widened from, if it has only been rearranged since.
std::optional<DType> findOriginalType(Value weight) {
  Operation *op = weight.getDefiningOp();
  auto padsWithZeros = [](PadOp pad) { return pad && pad.getFill().isZero(); };
  while (op && (isa<ReshapeOp, TransposeOp, SliceOp>(op) || padsWithZeros(dyn_cast<PadOp>(op))))
    op = op->getOperand(0).getDefiningOp();
  if (llvm::isa_and_nonnull<ConcatOp>(op)) {
    auto types = llvm::map_to_vector(op->getOperands(), findOriginalType);
    return llvm::all_equal(types) ? types[0] : std::nullopt;
  }
  DType type = llvm::isa_and_nonnull<CastOp>(op) ? dtypeOf(op->getOperand(0)) : DType::F32;
  return byteSizeOf(type) <= 2 && type != DType::Bool ? std::optional(type) : std::nullopt;
}

Expr roundWithCheck(ExprBuilder &b, Expr wide, DType type) {
  Expr rounded = wide.cast(type);
  auto isInfinite = [](Expr x) { return compare(Predicate::Eq, apply<AbsOp>(x), HUGE_VAL); };
  Expr wasInfinite = isInfinite(wide),
       fits = compare(Predicate::Eq, wasInfinite, isInfinite(rounded));
  return b.create<ExpectOp>(
      rounded, fits, b.ops().getStringAttr("a weight is too large for --weights " + nameOf(type)));
}

void narrow(OpOperand &use, DType type) {
  Operation *reader = use.getOwner();
  OpBuilder builder(reader);
  ExprBuilder b(builder, reader->getLoc());
  Expr stored = isFloat(type) ? roundWithCheck(b, b(use.get()), type) : b(use.get()).cast(type);
  Value widened = b.create<WidenOp>(b.create<InMemoryOp>(stored));
  if (isa<InMemoryOp>(reader))
    reader->getResult(0).replaceAllUsesWith(widened);
  else
    use.set(widened);
}

/// Needs: layouts chosen, and nothing hoisted.
/// Leaves: the large float32 weights of generated products and of gathers in the type that the
/// function names, or else in the narrow type that they came from, widened as they are read.
/// Hoisting takes the conversion and its check.
struct NarrowWeightsPass final : impl::NarrowWeightsPassBase<NarrowWeightsPass> {
  void runOnOperation() override {
    constexpr int64_t fewestElements = 1024;
    auto wanted = attr::weightType.get(getOperation());
    DenseSet<Value> storable = findStorableValues(getOperation());
    llvm::SetVector<OpOperand *> weights;
    for (Operation &op : getOperation().front()) {
      if (!isa<MatmulOp, GatherOp>(op) || isLibrary(getSchedule(&op)) ||
          storable.contains(op.getResult(0)))
        continue;
      for (OpOperand &operand : op.getOpOperands())
        if (OpOperand *use = findWeight(&operand, storable);
            use && dtypeOf(use->get()) == DType::F32 &&
            product(shapeOf(use->get())) >= fewestElements)
          weights.insert(use);
    }
    for (OpOperand *use : weights)
      if (std::optional<DType> type =
              wanted ? dtypeOf(wanted.getValue()) : findOriginalType(use->get()))
        narrow(*use, *type);
  }
};

} // namespace
} // namespace ingot
