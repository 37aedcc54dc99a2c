#include "ops/dialect/Ops.h"

namespace ingot {

static LogicalResult verifyScalar(Operation *op, Value value, DType type) {
  if (rankOf(value) == 0 && dtypeOf(value) == type)
    return success();
  return op->emitOpError() << "needs one " << nameOf(type) << ", but has "
                           << formatType(value.getType());
}

LogicalResult MeasureOp::verify() {
  if (getLeastAttr().getInt() < 0 || getLeast() > getMost() ||
      getSlacks().size() != getNeeds().size())
    return emitOpError("needs a range, and a message for each slack");
  return success(succeeded(verifyScalar(*this, getCount(), DType::I64)) &&
                 succeeded(verifyScalar(*this, getResult(), DType::I64)));
}

LogicalResult LoopOp::verify() {
  if (getLimitAttr().getInt() < 0 ||
      llvm::count_if(getResult().getUsers(), llvm::IsaPred<RepeatOp>) != 1)
    return emitOpError("needs a limit, and one ingot.repeat");
  return success(succeeded(verifyScalar(*this, getGoes(), DType::Bool)) &&
                 succeeded(verifyScalar(*this, getCount(), DType::I64)) &&
                 succeeded(verifyScalar(*this, getResult(), DType::I64)));
}

LoopOp RepeatOp::getLoop() { return getStep().getDefiningOp<LoopOp>(); }
mlir::OperandRange RepeatOp::getNext() {
  return getValues().take_front(getLoop().getInitial().size());
}
mlir::OperandRange RepeatOp::getRows() {
  return getValues().drop_front(getLoop().getInitial().size());
}

LogicalResult RepeatOp::verify() {
  auto isAlike = [](Value a, Value b) {
    return dtypeOf(a) == dtypeOf(b) && rankOf(a) == rankOf(b);
  };
  if (!getLoop() || !std::ranges::equal(llvm::to_vector(getNext()),
                                        llvm::to_vector(getLoop().getInitial()), isAlike))
    return emitOpError("needs a loop, and the next of each value that it carries");
  return success(succeeded(verifyScalar(*this, getGoes(), DType::Bool)) &&
                 succeeded(verifyScalar(*this, getResult(), DType::I64)));
}

LogicalResult CarriedOp::verify() {
  auto loop = getAt().getDefiningOp<LoopOp>();
  auto repeat = getAt().getDefiningOp<RepeatOp>();
  ValueRange values = loop ? loop.getInitial() : (repeat ? repeat.getValues() : ValueRange());
  if (getNumber() >= values.size() || dtypeOf(values[getNumber()]) != dtypeOf(getType()))
    return emitOpError("names no value of a loop that has its type");
  return success();
}

LogicalResult InsideOp::verify() {
  if (!getStep().getDefiningOp<LoopOp>() || getInput().getType() != getType())
    return emitOpError("needs a value of its own type, and a loop");
  return success();
}

} // namespace ingot
