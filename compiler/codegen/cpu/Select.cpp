#include "compiler/codegen/cpu/Select.h"

#include "compiler/codegen/cpu/OneDnn.h"
#include "ops/Ops.h"
#include "ops/Signature.h"
#include "passes/WeightAnalysis.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_SELECTPASS
#include "compiler/codegen/cpu/Select.h.inc"

namespace {

/// Needs: simplified, channels-last ops.
/// Leaves: `ingot.library` on each contraction that a library computes.
struct SelectPass final : impl::SelectPassBase<SelectPass> {
  using Base::Base;

  void runOnOperation() override {
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    for (Operation &op : getOperation().front())
      if (backend != "generated" && describeForOneDnn(&op) && !weightOnly.contains(op.getResult(0)))
        op.setAttr(attr::library, mlir::StringAttr::get(&getContext(), oneDnnName));
  }
};

} // namespace
} // namespace ingot::cpu
