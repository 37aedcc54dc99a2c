#include "compiler/frontend/torch/reader/Memory.h"

#include "ops/compose/Idioms.h"

namespace ingot::torch {

/// The ops from `view` back to `base`; none if that is not where they lead.
static std::optional<SmallVector<Operation *>> findChain(Value view, Value base) {
  SmallVector<Operation *> chain;
  for (; view != base; view = chain.back()->getOperand(0))
    if (!llvm::isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, WindowsOp, PadOp,
                               GatherOp, StopGradientOp>(chain.emplace_back(view.getDefiningOp())))
      return std::nullopt;
  return chain;
}

static Expr applyTo(Operation *op, Expr operand) {
  Operation *copy = operand.builder().ops().clone(*op);
  copy->setOperand(0, operand);
  Value result = copy->getResult(0);
  result.setType(withSizes(operand.value().getType(), sizesOf(result)));
  return operand.builder()(result);
}

/// Null unless the slice is an unbroken part of one axis.
static Expr replacePart(SliceOp slice, Expr whole, Expr part) {
  Axes cut = sequence(0, whole.rank());
  llvm::erase_if(cut, [&](int64_t axis) {
    return whole.sizes()[axis] == part.sizes()[axis] && slice.getStarts()[axis] == 0;
  });
  if (cut.size() != 1 || llvm::count(slice.getSteps(), 1) != whole.rank())
    return {};
  int64_t axis = cut[0];
  Size start = slice.getStarts()[axis], end = start + part.sizes()[axis];
  Expr before = whole.sliceAxis(axis, 0, start),
       after = whole.sliceAxis(axis, end, whole.sizes()[axis] - end);
  return whole.builder().concat({before, part, after}, axis).conform(whole.sizes());
}

/// The operand of `op`, changed so that `op` would give `updated`.
static Expr undo(Operation *op, Expr updated) {
  ExprBuilder &b = updated.builder();
  Expr old = b(op->getOperand(0));
  if (isa<ReshapeOp, StopGradientOp>(op))
    return updated.reshape(old.sizes());
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return updated.transpose(invert(transpose.getOrder()));
  if (Expr joined = isa<SliceOp>(op) ? replacePart(cast<SliceOp>(op), old, updated) : Expr())
    return joined;
  Expr numbers = b.iota(old.sizes());
  return b.failed()
             ? old
             : scatterRows(old.reshape(old.count()), applyTo(op, numbers), updated, std::nullopt)
                   .reshape(old.sizes());
}

Expr writeThrough(Expr base, Value view, Expr updated) {
  ExprBuilder &b = base.builder();
  std::optional<SmallVector<Operation *>> chain = b.failed() ? std::nullopt : findChain(view, base);
  // Only an empty view is no chain.
  if (!chain)
    return base;
  Expr x = updated.cast(base.dtype()).broadcast(sizesOf(view));
  for (Operation *op : *chain)
    x = b.failed() ? x : undo(op, x);
  return x;
}

Expr Datum::read(ExprBuilder &b) {
  if (base != storage->value) {
    Expr x = b(storage->value);
    SmallVector<Operation *> chain = *findChain(view, base);
    for (Operation *op : llvm::reverse(chain))
      x = applyTo(op, x);
    std::tie(view, base) = std::pair(x.value(), storage->value);
  }
  return b(view);
}

void Datum::write(Expr updated) {
  ExprBuilder &b = updated.builder();
  Value current = read(b);
  if (updated.value() == current)
    return;
  Expr whole = writeThrough(b(base), current, updated);
  if (!b.failed())
    storage->value = whole;
}

Datum Datum::viewedAs(Value value, const Json *own) const {
  Datum result(value, own);
  if (findChain(value, base))
    std::tie(result.storage, result.base) = std::pair(storage, base);
  return result;
}

} // namespace ingot::torch
