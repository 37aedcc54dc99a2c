#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"
#include "passes/analysis/ReducedAxis.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cpu/Passes.h"

namespace ingot::cpu {

#define GEN_PASS_DEF_WIDENREDUCTIONSPASS
#include "passes/select/cpu/Passes.h.inc"

namespace {

/// Reduces `rows` rows side by side, and then those results with the rows that were left over.
Expr reduceSideBySide(Expr x, ReduceKind kind, const ReducedAxis &axis, int64_t rows) {
  Size count = x.count() / (axis.length * axis.stride), steps = axis.length / rows;
  x = x.widened().reshape({count, axis.length, axis.stride});
  Expr wide = x.sliceAxis(1, 0, steps * rows).reshape({count, steps, rows * axis.stride});
  Expr partial = wide.reduce(kind, 1).reshape({count, rows, axis.stride});
  Expr rest = x.sliceAxis(1, steps * rows, axis.length % rows);
  return x.builder().concat({partial, rest}, 1).reduce(kind, 1);
}

/// Needs: simplified ops.
/// Leaves: no long reduction on a CPU whose columns fill half a register or less.
struct WidenReductionsPass final : impl::WidenReductionsPassBase<WidenReductionsPass> {
  void runOnOperation() override {
    // Several registers hide the latency of each step.
    constexpr int64_t registers = 4, shortest = 1024;
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cpu)) {
      std::optional<ReducedAxis> axis = findReducedAxis(op);
      if (!axis || axis->stride == 1 || axis->length.typical() < shortest)
        continue;
      auto reduce = cast<ReduceOp>(op);
      int64_t lanes = getCpu(op).getLanes(dtypeOf(reduce.getType()));
      if (!axis->stride.isFixed() || 2 * axis->stride.constant() > lanes)
        continue;
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      Expr total = reduceSideBySide(b(reduce.getInput()), reduce.getKind(), *axis,
                                    registers * lanes / axis->stride.constant());
      reduce.replaceAllUsesWith(
          total.cast(dtypeOf(reduce.getType())).reshape(sizesOf(reduce)).value());
      reduce.erase();
    }
  }
};

} // namespace
} // namespace ingot::cpu
