#include "passes/analysis/WeightAnalysis.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"

namespace ingot {

DenseSet<Value> findWeightOnlyValues(func::FuncOp function) {
  DenseSet<Value> values;
  for (BlockArgument argument : function.getArguments())
    if (Port::ofArgument(argument).role() == Role::Weight)
      values.insert(argument);
  for (Operation &op : function.front().without_terminator())
    if (!isa<InMemoryOp, CallOp, InvokeOp>(op) && !op.hasTrait<IsControl>() &&
        !attr::recomputed.get(&op) &&
        llvm::all_of(op.getOperands(), [&](Value operand) { return values.contains(operand); }) &&
        !usesVaryingSizes(&op))
      values.insert_range(op.getResults());
  return values;
}

DenseMap<Value, Attribute> findWeightFormulas(func::FuncOp function) {
  DenseSet<Value> weightOnly = findWeightOnlyValues(function);
  DenseMap<Value, Attribute> formulas;
  mlir::Builder b(function);
  auto define = [&](Value value, SmallVector<Attribute> parts) {
    parts.push_back(mlir::TypeAttr::get(value.getType()));
    if (weightOnly.contains(value))
      formulas[value] = b.getArrayAttr(parts);
  };
  for (BlockArgument argument : function.getArguments())
    define(argument, {b.getStringAttr(Port::ofArgument(argument).name())});
  for (Operation &op : function.front().without_terminator()) {
    if (op.getNumResults() != 1 || !weightOnly.contains(op.getResult(0)))
      continue;
    SmallVector<Attribute> parts{op.getName().getIdentifier(), op.getAttrDictionary()};
    for (Value operand : op.getOperands())
      parts.push_back(formulas.lookup(operand));
    define(op.getResult(0), parts);
  }
  return formulas;
}

SmallVector<func::FuncOp> listVariantFunctions(ModuleOp module) {
  auto functions = llvm::filter_to_vector(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
    return !function.isDeclaration();
  });
  for (ModuleOp variant : module.getOps<ModuleOp>())
    functions.append(listVariantFunctions(variant));
  return functions;
}

DenseSet<Value> findStorableValues(func::FuncOp function) {
  constexpr int64_t smallEnough = 1 << 16;
  DenseSet<Value> storable = findWeightOnlyValues(function), inflated;
  auto isInflated = [&](Value value) { return inflated.contains(value); };
  for (Operation &op : function.front().without_terminator()) {
    if (op.getNumResults() != 1 || !storable.contains(op.getResult(0)))
      continue;
    Value result = op.getResult(0);
    bool isLarge = product(shapeOf(result)) > smallEnough && !isa<MeasuredOp>(op);
    if (isa<BroadcastOp, WindowsOp>(op) ||
        (llvm::all_of(op.getOperands(), isInflated) && (op.hasTrait<IsFree>() || isLarge))) {
      inflated.insert(result);
      storable.erase(result);
    }
  }
  return storable;
}

SmallVector<Operation *> findRunTimeWork(func::FuncOp function, std::optional<DeviceKind> kind) {
  DenseSet<Value> weightOnly = findWeightOnlyValues(function);
  auto isEmpty = [](Value value) { return countOf(value) == 0; };
  SmallVector<Operation *> work;
  for (Operation &op : function.front().without_terminator())
    if ((!kind || getIntendedDevice(&op).getKind() == kind) &&
        !weightOnly.contains(op.getResult(0)) && llvm::none_of(op.getOperands(), isEmpty) &&
        !isEmpty(op.getResult(0)))
      work.push_back(&op);
  return work;
}

} // namespace ingot
