#include "compiler/frontend/onnx/reader/RepeatedChecks.h"

namespace ingot::onnx {

void mergeRepeatedChecks(Block &block) {
  if (block.getOps<ExpectOp>().empty())
    return;
  // Other ops are only compared, since merging them here would lose their nodes' names.
  std::map<SmallVector<const void *>, Value> firstByForm;
  DenseMap<Value, Value> firstEqual;
  for (Operation &op : block.without_terminator()) {
    // A check in a loop may not run, and sizes that are measured again may differ.
    if (op.hasTrait<IsControl>()) {
      firstByForm.clear();
      continue;
    }
    Value result = op.getResult(0);
    SmallVector<const void *> form{op.getName().getAsOpaquePointer(),
                                   op.getAttrDictionary().getAsOpaquePointer(),
                                   result.getType().getAsOpaquePointer()};
    for (Value operand : op.getOperands())
      form.push_back(firstEqual.lookup_or(operand, operand).getAsOpaquePointer());
    auto [first, isNew] = firstByForm.try_emplace(form, result);
    if (isNew)
      continue;
    firstEqual[result] = first->second;
    if (isa<ExpectOp>(op))
      result.replaceAllUsesWith(first->second);
  }
}

} // namespace ingot::onnx
