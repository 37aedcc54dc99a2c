#include "passes/select/cuda/Factors.h"

#include "ops/dialect/Annotations.h"
#include "ops/dialect/Ops.h"

namespace ingot::cuda {

static bool onlyRearranges(Operation *op) {
  auto pad = llvm::dyn_cast_if_present<PadOp>(op);
  return pad ? pad.getFill().isZero()
             : llvm::isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, ConcatOp>(op);
}

std::optional<DType> findHalfType(Value value) {
  Operation *op = value.getDefiningOp();
  if (dtypeOf(value) == DType::F32 && onlyRearranges(op)) {
    auto types = llvm::map_to_vector(op->getOperands(), findHalfType);
    return llvm::all_equal(types) ? types[0] : std::nullopt;
  }
  if (dtypeOf(value) == DType::F32 && llvm::isa_and_nonnull<CastOp>(op))
    value = op->getOperand(0);
  return dtypeOf(value) < DType::F32 ? std::optional(dtypeOf(value)) : std::nullopt;
}

Expr narrow(Expr x, DType type) {
  if (x.dtype() == type || findHalfType(x) != type)
    return x.cast(type);
  ExprBuilder &b = x.builder();
  Operation *op = x.value().getDefiningOp();
  if (isa<CastOp>(op))
    return b(op->getOperand(0));
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return narrow(b(operand), type).value(); });
  Operation *copy = b.ops().clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(withSizes(operands[0].getType(), x.sizes()));
  return b(copy->getResult(0));
}

static bool allowsBf16(Operation *op) { return attr::allowsBf16.get(op->getParentOp()) != nullptr; }

DType chooseFactorType(Operation *contraction) {
  DType result = dtypeOf(contraction->getResult(0));
  if (!isFloat(result))
    return DType::I8;
  std::optional<DType> half = findHalfType(contraction->getOperand(0));
  if (half && half == findHalfType(contraction->getOperand(1)))
    return *half;
  return result == DType::F32 && allowsBf16(contraction) ? DType::BF16 : result;
}

bool mayRoundResult(Operation *contraction, DType type) {
  if (type == DType::BF16 && allowsBf16(contraction))
    return true;
  // A frontend widens an operator's tensors, and rounds its result after the bias.
  constexpr int mostOps = 4;
  Value value = contraction->getResult(0);
  for (int i = 0; i < mostOps && dtypeOf(value) != type; ++i) {
    if (!value.hasOneUse() || !isa<AddOp, ReshapeOp, TransposeOp, CastOp>(*value.user_begin()))
      return false;
    value = value.user_begin()->getResult(0);
  }
  return dtypeOf(value) == type;
}

static bool isPartOfConcat(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<ConcatOp>(user) ||
           (isa<ReshapeOp, InMemoryOp>(user) && isPartOfConcat(user->getResult(0)));
  });
}

bool mayBeMisaligned(Value value) {
  while (llvm::isa_and_nonnull<ReshapeOp, InMemoryOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value.getDefiningOp<SliceOp>() || isPartOfConcat(value);
}

} // namespace ingot::cuda
