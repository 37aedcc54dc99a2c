#include "ops/compose/PullBack.h"

namespace ingot {

Expr pullBack(function_ref<Expr(Expr)> forward, Expr at, Expr gradient) {
  ExprBuilder &b = at.builder();
  // A value of its own, which only the ops of `forward` read.
  Expr input = b.createAs<ReshapeOp>(at.dtype(), at.sizes(), at.value()),
       result = b.failed() ? input : forward(input);
  if (!b.failed() && !std::ranges::equal(gradient.sizes(), result.sizes(), mayEqual))
    b.fail("the gradient has shape " + gradient.sizes().str() + ", but needs " +
           result.sizes().str());
  if (b.failed())
    return input;
  llvm::SetVector<Operation *> between;
  for (SmallVector<Value> pending{input}; !pending.empty();)
    for (Operation *user : pending.pop_back_val().getUsers())
      if (isa<Differentiable>(user) && between.insert(user))
        pending.push_back(user->getResult(0));
  SmallVector<Operation *> ops = between.takeVector();
  llvm::sort(ops, [](Operation *lhs, Operation *rhs) { return rhs->isBeforeInBlock(lhs); });

  DenseMap<Value, Expr> totals{{result, gradient.cast(result.dtype()).conform(result.sizes())}};
  for (Operation *op : ops)
    if (Expr dy = totals.lookup(op->getResult(0)); dy && isFloat(dy.dtype()) && !b.failed())
      for (auto [operand, part] :
           llvm::zip(op->getOperands(), cast<Differentiable>(op).buildGradients(b, dy)))
        if (part)
          totals[operand] = totals.contains(operand) ? totals.at(operand) + part : part;
  return totals.lookup_or(input, input.filled(0));
}

} // namespace ingot
