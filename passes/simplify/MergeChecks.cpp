#include "ops/dialect/ControlFlow.h"
#include "passes/simplify/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_MERGECHECKSPASS
#include "passes/simplify/Passes.h.inc"

namespace {

/// Needs: `ingot.expect` still there.
/// Leaves: in a graph without loops, no two whose conditions are computed alike.
struct MergeChecksPass final : impl::MergeChecksPassBase<MergeChecksPass> {
  void runOnOperation() override {
    Block &body = getOperation().front();
    if (!llvm::hasNItemsOrMore(body.getOps<ExpectOp>(), 2) || hasControlFlow(body))
      return;
    eraseDeadOps(body);
    // The first value that is computed as each is. The passes that follow need their own copies.
    DenseMap<Value, Value> firsts;
    auto firstOf = [&](Value value) { return firsts.lookup_or(value, value); };
    std::map<SmallVector<const void *>, Value> byFormula;
    DenseSet<Value> expected;
    for (Operation &op : body.without_terminator()) {
      if (auto expect = dyn_cast<ExpectOp>(op)) {
        firsts[expect] = firstOf(expect.getInput());
        if (!expected.insert(firstOf(expect.getCondition())).second)
          expect.replaceAllUsesWith(expect.getInput());
      } else if (op.getNumResults() == 1 && mlir::isPure(&op)) {
        SmallVector<const void *> formula{op.getName().getAsOpaquePointer(),
                                          op.getAttrDictionary().getAsOpaquePointer(),
                                          op.getResult(0).getType().getAsOpaquePointer()};
        for (Value operand : op.getOperands())
          formula.push_back(firstOf(operand).getAsOpaquePointer());
        firsts[op.getResult(0)] = byFormula.try_emplace(formula, op.getResult(0)).first->second;
      }
    }
    eraseDeadOps(body);
  }
};

} // namespace
} // namespace ingot
