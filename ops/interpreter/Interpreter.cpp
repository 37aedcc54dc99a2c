#include "ops/interpreter/Interpreter.h"

#include "ops/dialect/Ops.h"

namespace ingot {

static FailureOr<SmallVector<Tensor>> evaluateComposite(Composite op, ArrayRef<Tensor> operands) {
  Block block;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  Operation *copy = builder.clone(*op);
  for (OpOperand &operand : copy->getOpOperands())
    operand.set(block.addArgument(operand.get().getType(), op.getLoc()));
  ExprBuilder b(builder, op.getLoc());
  YieldOp::create(builder, op.getLoc(), cast<Composite>(copy).decompose(b).value());
  copy->erase();
  return interpret(block, llvm::to_vector_of<Tensor>(operands));
}

static FailureOr<SmallVector<Tensor>> evaluate(Operation &op, ArrayRef<Tensor> operands) {
  if (auto expect = dyn_cast<ExpectOp>(op); expect && llvm::is_contained(operands[1].reals(), 0))
    return mlir::emitError(op.getLoc(), expect.getMessage());
  if (auto evaluable = dyn_cast<Evaluable>(op))
    return SmallVector<Tensor>{evaluable.evaluate(operands)};
  if (auto composite = dyn_cast<Composite>(op))
    return evaluateComposite(composite, operands);
  if (auto kernel = dyn_cast<KernelOp>(op))
    return interpret(*kernel.getBody(), llvm::to_vector_of<Tensor>(operands));
  return op.emitOpError("cannot be interpreted");
}

FailureOr<SmallVector<Tensor>> interpret(Block &block, SmallVector<Tensor> arguments) {
  struct Live {
    Tensor tensor;
    unsigned usesLeft;
  };
  DenseMap<Value, Live> live;
  auto define = [&](ValueRange values, ArrayRef<Tensor> tensors) {
    for (auto [value, tensor] : llvm::zip_equal(values, tensors))
      if (!value.use_empty())
        live[value] = {tensor, value.getNumUses()};
  };
  auto takeOperands = [&](Operation &op) {
    SmallVector<Tensor> operands;
    for (Value operand : op.getOperands()) {
      Live &entry = live[operand];
      operands.push_back(entry.tensor);
      if (--entry.usesLeft == 0)
        live.erase(operand);
    }
    return operands;
  };

  for (Operation &op : block)
    if (usesVaryingSizes(&op))
      return mlir::emitError(op.getLoc(), "its value depends on a size that is chosen at run time");
  for (Operation &op : block)
    for (Type type : op.getResultTypes())
      if (byteSizeOf(type) > maxComputedBytes)
        return mlir::emitError(op.getLoc())
               << formatType(type) << " is too large for the compiler to compute: the limit is "
               << (maxComputedBytes >> 30) << " GiB";

  define(block.getArguments(), std::exchange(arguments, {}));
  for (Operation &op : block.without_terminator()) {
    FailureOr<SmallVector<Tensor>> results = evaluate(op, takeOperands(op));
    if (failed(results))
      return failure();
    define(op.getResults(), *results);
  }
  return takeOperands(block.back());
}

} // namespace ingot
