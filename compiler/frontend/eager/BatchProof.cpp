#include "compiler/frontend/eager/BatchProof.h"

#include "ops/dialect/Ops.h"

namespace ingot {
namespace {

bool holdsBatch(const Tensor &x, int64_t batch) {
  return !isFloat(x.dtype()) && llvm::any_of(llvm::seq(x.size()), [&](int64_t i) {
    return x.integer(i) != 0 && x.integer(i) % batch == 0;
  });
}

/// What `x` would be for a batch of one.
Tensor scaleDown(const Tensor &x, int64_t batch) {
  Tensor result(x.dtype(), x.shape());
  for (int64_t i = 0, count = x.size(); i < count; ++i)
    result.setInteger(i, x.integer(i) % batch == 0 ? x.integer(i) / batch : x.integer(i));
  return result;
}

/// For an op that is monotonic or convex in the batch. If its result is right for one sample and
/// for `batch`, then it is for all between.
bool isRightAtBothEnds(Evaluable op, ArrayRef<Tensor> operands, int64_t batch) {
  auto small = llvm::map_to_vector(operands, [&](const Tensor &x) { return scaleDown(x, batch); });
  return op.evaluate(small).reals() == scaleDown(op.evaluate(operands), batch).reals();
}

} // namespace

bool keepsProportion(Operation *op, ArrayRef<Tensor> operands, int64_t batch) {
  auto varies = [&](const Tensor &x) { return holdsBatch(x, batch); };
  if (llvm::none_of(operands, varies) || op->hasTrait<IsFree>() ||
      isa<ConcatOp, SelectOp, ExpectOp>(op))
    return true;
  if (isa<GatherOp, ScatterOp>(op))
    return !varies(operands[1]) && (isa<GatherOp>(op) || cast<ScatterOp>(op).getOverwrites());
  if (isa<CastOp>(op))
    return llvm::is_contained({DType::I32, DType::I64}, dtypeOf(op->getResult(0))) &&
           cast<Evaluable>(op).evaluate(operands).reals() == operands[0].reals();
  // Two numbers may be equal for just one batch, but not if their order is the same for all.
  if (isa<CompareOp>(op))
    return llvm::all_of(ArrayRef{Predicate::Lt, Predicate::Gt}, [&](Predicate order) {
      mlir::OwningOpRef<CompareOp> ordering = cast<CompareOp>(op->clone());
      ordering->setPredicate(order);
      return isRightAtBothEnds(*ordering, operands, batch);
    });
  return isa<AddOp, SubOp, MulOp, DivOp, NegOp, AbsOp, MaxOp, MinOp, ReduceOp>(op) &&
         isRightAtBothEnds(cast<Evaluable>(op), operands, batch);
}

bool keepsProportion(Operation *op, ArrayRef<Number> operands, int64_t batch) {
  auto grows = [&](const Number &x) {
    std::optional<Size> size = x.asSize();
    return size && size != 0 && size->isMultipleOf(batch);
  };
  if (llvm::none_of(operands, grows) || isa<NegOp, AbsOp>(op))
    return true;
  if (isa<SelectOp>(op))
    return operands[0].literal();
  if (isa<CastOp>(op))
    return llvm::is_contained({DType::I32, DType::I64}, dtypeOf(op->getResult(0)));
  if (operands.size() != 2 || isFloat(dtypeOf(op->getOperand(0))))
    return false;
  Size lhs = operands[0].asSize().value_or(1), rhs = operands[1].asSize().value_or(1);
  bool areBoth = lhs.isMultipleOf(batch) && rhs.isMultipleOf(batch);
  auto reduction = dyn_cast<ReduceOp>(op);
  if (isa<MulOp>(op) || (reduction && reduction.getKind() == ReduceKind::Product))
    return !llvm::all_of(operands, grows);
  if (isa<DivOp>(op))
    return lhs.isMultipleOf(rhs) && (areBoth || (lhs / rhs).isMultipleOf(batch));
  if (isa<AddOp, SubOp>(op))
    return areBoth;
  // No batch changes the order of two multiples, or takes a multiple below 0.
  bool areApart =
      grows(operands[0]) ? lhs.min() >= 0 && rhs.max() <= 0 : rhs.min() >= 0 && lhs.max() <= 0;
  return isa<CompareOp, MaxOp, MinOp>(op) && (areBoth || areApart);
}

} // namespace ingot
