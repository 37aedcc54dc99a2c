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

} // namespace ingot
