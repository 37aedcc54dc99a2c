#include "ops/compose/Losses.h"

#include "ops/dialect/Ops.h"

namespace ingot {

Expr meanOfAll(Expr x) { return x.widened().reshape(x.count()).mean(0).reshape({}); }

SmallVector<Value, 2> measureClasses(Expr logP, Expr label, std::optional<double> ignored) {
  ExprBuilder &b = logP.builder();
  if (b.failed())
    return {};
  Size classes = logP.sizes()[1];
  Expr number = label.cast(DType::I64), all = label.cast(DType::Bool).filled(1);
  Expr isCounted = ignored ? compare(Predicate::Ne, number, *ignored) : all;
  Expr nearest = apply<MinOp>(apply<MaxOp>(number, 0), number.filled(classes - 1));
  Expr isClass = compare(Predicate::Eq, nearest.cast(DType::F64), label.cast(DType::F64));

  Expr own = select(compare(Predicate::Eq, b.iota({1, classes, 1}), number), logP, 0).sum(1);
  own = b.create<ExpectOp>(
      own, select(isCounted, isClass, all),
      b.ops().getStringAttr("a label is not a class from 0 to " + (classes - 1).str()));
  // A tie is no right answer.
  Expr rivals = compare(Predicate::Ge, logP, own).cast(DType::I32).sum(1);
  Expr isRight = compare(Predicate::Eq, rivals, 1).cast(logP.dtype());

  auto total = [&](Expr x) { return select(isCounted, x, 0).sum({0, 2}).reshape({}); };
  Expr count = apply<MaxOp>(total(own.filled(1)), 1);
  return {total(-own) / count, total(isRight) / count};
}

Expr measureDistribution(Expr logP, Expr target) {
  // A class that is ruled out on both sides adds nothing.
  return meanOfAll(-select(compare(Predicate::Eq, target, 0), 0, target * logP).sum(1));
}

} // namespace ingot
