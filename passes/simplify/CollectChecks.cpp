#include "ops/compose/Idioms.h"
#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/simplify/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_COLLECTCHECKSPASS
#include "passes/simplify/Passes.h.inc"

namespace {

/// No result could tell of every step of a loop.
void checkAtOnce(ExpectOp op, Expr holds) {
  ExprBuilder &b = holds.builder();
  Expr failures = (~holds).cast(DType::I64).sum(sequence(0, holds.rank())).reshape({});
  MeasureOp::create(b.ops(), op.getLoc(), failures.value().getType(), failures, "", 0, 0,
                    op.getMessage(), Sizes(), b.ops().getArrayAttr({}));
}

/// Needs: gradients already built, so that the check is the last result.
/// Leaves: no `ingot.expect`, and if a live one was there, a result that numbers the first to fail.
struct CollectChecksPass final : impl::CollectChecksPassBase<CollectChecksPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    eraseDeadOps(function.front());
    SmallVector<Attribute> failures;
    Value first;
    Nesting nesting =
        hasControlFlow(function.front()) ? findNestingByDependence(function.front()) : Nesting();
    for (ExpectOp op : llvm::to_vector(function.getOps<ExpectOp>())) {
      OpBuilder builder(op);
      ExprBuilder b(builder, op.getLoc());
      if (Expr holds = b(op.getCondition()); holds.count() != 0 && nesting.lookup(op)) {
        checkAtOnce(op, holds);
      } else if (holds.count() != 0) {
        failures.push_back(builder.getStringAttr(describeAt(op.getLoc(), op.getMessage())));
        Expr number = b.constant(DType::I32, holds.sizes(), static_cast<double>(failures.size()));
        Expr own =
            select(holds, 0, number).reduce(ReduceKind::Max, sequence(0, holds.rank())).reshape({});
        if (holds.count().min() <= 0)
          own = apply<MaxOp>(own, 0);
        first = first ? select(compare(Predicate::Eq, b(first), 0), own, b(first)) : own;
      }
      op.replaceAllUsesWith(op.getInput());
      op.erase();
    }
    if (!first)
      return;
    mlir::NamedAttrList port = makePortAttributes(&getContext(), "check", Role::Check);
    attr::failures.set(port, mlir::ArrayAttr::get(&getContext(), failures));
    SignatureEditor(function).appendResult(first, port);
  }
};

} // namespace
} // namespace ingot
