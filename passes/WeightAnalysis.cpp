#include "passes/WeightAnalysis.h"

#include "ops/Ops.h"
#include "ops/Signature.h"

namespace ingot {

DenseSet<Value> findWeightOnlyValues(func::FuncOp function) {
  DenseSet<Value> values;
  for (BlockArgument argument : function.getArguments())
    if (Port::ofArgument(argument).role() == Role::Weight)
      values.insert(argument);
  for (Operation &op : function.front().without_terminator())
    if (!isa<InMemoryOp>(op) &&
        llvm::all_of(op.getOperands(), [&](Value operand) { return values.contains(operand); }))
      values.insert_range(op.getResults());
  return values;
}

DenseSet<Value> findStorableValues(func::FuncOp function) {
  constexpr int64_t smallEnough = 1 << 16;
  DenseSet<Value> storable = findWeightOnlyValues(function), inflated;
  auto isInflated = [&](Value value) { return inflated.contains(value); };
  for (Operation &op : function.front().without_terminator()) {
    if (op.getNumResults() != 1 || !storable.contains(op.getResult(0)))
      continue;
    Value result = op.getResult(0);
    bool isLarge = product(shapeOf(result)) > smallEnough;
    if (isa<BroadcastOp, WindowsOp>(op) ||
        (llvm::all_of(op.getOperands(), isInflated) && (op.hasTrait<IsFree>() || isLarge))) {
      inflated.insert(result);
      storable.erase(result);
    }
  }
  return storable;
}

SmallVector<Operation *> findRunTimeWork(func::FuncOp function, DeviceKind kind) {
  DenseSet<Value> weightOnly = findWeightOnlyValues(function);
  auto isEmpty = [](Value value) { return product(shapeOf(value)) == 0; };
  SmallVector<Operation *> work;
  for (Operation &op : function.front().without_terminator())
    if (getIntendedDevice(&op).getKind() == kind && !weightOnly.contains(op.getResult(0)) &&
        llvm::none_of(op.getOperands(), isEmpty) && !isEmpty(op.getResult(0)))
      work.push_back(&op);
  return work;
}

} // namespace ingot
