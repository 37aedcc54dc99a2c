#include "ops/dialect/Ops.h"

#include "ops/dialect/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "ops/dialect/Ops.cpp.inc"

namespace ingot {

void IngotDialect::registerOps() {
  addOperations<
#define GET_OP_LIST
#include "ops/dialect/Ops.cpp.inc"
      >();
}

LogicalResult verifyInferredType(Operation *op) {
  RankedTensorType inferred = cast<TensorOp>(op).inferType();
  if (!inferred)
    return failure();
  if (inferred != op->getResult(0).getType())
    return op->emitOpError("should have type ") << inferred;
  if (!isValidShape(sizesOf(inferred)))
    return op->emitError(describeInvalidShape(sizesOf(inferred)));
  return success();
}

std::string describeInvalidShape(const Sizes &sizes) {
  bool isNegative = llvm::any_of(sizes, [](const Size &size) { return size.max() < 0; });
  return "a tensor of shape " + sizes.str() +
         (isNegative ? " has a negative size" : " is too large: the limit is 2^48 elements");
}

bool areValidAxes(ArrayRef<int64_t> axes, int64_t rank) {
  return std::adjacent_find(axes.begin(), axes.end(), std::greater_equal<>()) == axes.end() &&
         (axes.empty() || (axes.front() >= 0 && axes.back() < rank));
}

bool areValidSizes(ArrayRef<int64_t> sizes, size_t count, int64_t least) {
  return sizes.size() == count &&
         llvm::all_of(sizes, [&](int64_t size) { return size >= least && size <= maxElements; });
}

RankedTensorType inferUniformType(Operation *op, bool takesIntegers) {
  auto type = cast<RankedTensorType>(op->getOperand(0).getType());
  for (Type other : op->getOperandTypes())
    if (other != type)
      return invalid(op, "needs operands of one type and shape, but has {0} and {1}",
                     formatType(type), formatType(other));
  DType dtype = dtypeOf(type);
  if (dtype == DType::Bool || (!takesIntegers && !isFloat(dtype)))
    return invalid(op, "is not defined for {0}", nameOf(dtype));
  return type;
}

} // namespace ingot
