#include "passes/plan/KernelOutliner.h"

namespace ingot {

using mlir::OperationEquivalence;

static llvm::hash_code hashBody(Block &body) {
  llvm::hash_code hash(0);
  for (Operation &op : body)
    hash = llvm::hash_combine(
        hash, OperationEquivalence::computeHash(&op, OperationEquivalence::ignoreHashValue,
                                                OperationEquivalence::ignoreHashValue,
                                                OperationEquivalence::IgnoreLocations));
  return hash;
}

/// The op that best tells a reader what the kernel is for.
static StringRef describe(Block &body) {
  auto weight = [](Operation &op) {
    return op.hasTrait<IsReduction>() ? 2 : !op.hasTrait<IsFree>();
  };
  Operation *best = nullptr;
  for (Operation &op : body.without_terminator())
    if (!best || weight(op) >= weight(*best))
      best = &op;
  return best ? best->getName().stripDialect() : "identity";
}

func::FuncOp KernelOutliner::outline(KernelOp kernel) {
  Block &body = *kernel.getBody();
  Operation *yield = body.getTerminator();
  OpBuilder atEnd(yield);
  func::ReturnOp::create(atEnd, yield->getLoc(), yield->getOperands());
  yield->erase();

  SmallVector<func::FuncOp, 1> &similar = functions[hashBody(body)];
  for (func::FuncOp function : similar)
    if (OperationEquivalence::isRegionEquivalentTo(&function.getBody(), &kernel.getRegion(),
                                                   OperationEquivalence::IgnoreLocations))
      return function;

  auto function = func::FuncOp::create(
      builder, kernel.getLoc(), (describe(body) + "_" + Twine(count++)).str(),
      builder.getFunctionType(kernel.getOperandTypes(), kernel.getResultTypes()));
  function.setPrivate();
  function.getBody().takeBody(kernel.getRegion());
  similar.push_back(function);
  return function;
}

} // namespace ingot
