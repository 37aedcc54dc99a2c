#include "ops/dialect/Interfaces.h"
#include "passes/simplify/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "passes/simplify/Passes.h.inc"

namespace {

/// Needs: gradients already built, since a composite's is not that of its parts.
/// Leaves: no composite op.
struct DecomposePass final : impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    for (Composite op : llvm::to_vector(getOperation().getOps<Composite>())) {
      OpBuilder builder(op);
      ExprBuilder b(builder, op.getLoc());
      Value replacement = op.decompose(b);
      if (b.failed())
        return signalPassFailure();
      op->getResult(0).replaceAllUsesWith(replacement);
      op.erase();
    }
  }
};

} // namespace
} // namespace ingot
