#include "ops/compose/ConvViews.h"
#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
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

/// Reduces each run of `rows` rows, and then those results with the rows that were left over.
Expr reduceInChunks(Expr x, ReduceKind kind, const ReducedAxis &axis, int64_t rows) {
  Size count = x.count() / (axis.length * axis.stride), chunks = axis.length / rows;
  x = x.reshape({count, axis.length, axis.stride});
  auto take = [&](const Size &first, const Size &runs, const Size &length) {
    Expr cut =
        x.sliceAxis(1, first, runs * length).reshape({count, runs, length, axis.stride}).widened();
    Expr totals = cut.cast(chooseTotalType(kind, cut.dtype(), axis.length)).reduce(kind, 2);
    return inMemory(totals).reshape({count, runs, axis.stride});
  };
  Expr partial = take(0, chunks, rows);
  if (Size left = axis.length % rows; left != 0)
    partial = x.builder().concat({partial, take(chunks * rows, 1, left)}, 1);
  return partial.reduce(kind, 1);
}

/// A number near `wanted` that leaves no row over, so that the rows need not be stored.
int64_t chooseChunkRows(const Size &length, int64_t wanted) {
  for (int64_t rows = wanted; rows > wanted / 3; --rows)
    if (length.isMultipleOf(rows))
      return rows;
  return wanted;
}

/// A norm's kernel has its row in the cache already.
bool isStretchedBack(Operation *op, const ReducedAxis &axis, int steps = 6) {
  if (findStretchedAxis(op) == axis)
    return true;
  for (Operation *user : op->getUsers())
    if (steps > 0 && (user->hasTrait<IsElementwise>() || isa<BroadcastOp>(user)) &&
        isStretchedBack(user, axis, steps - 1))
      return true;
  return false;
}

/// Null if `op` is best left as it is.
Expr reduceInStages(ExprBuilder &b, ReduceOp op, const ReducedAxis &axis) {
  // Several registers hide the latency of each step.
  constexpr int64_t registers = 4, shortest = 1024;
  Expr x = b(op.getInput());
  int64_t lanes = getCpu(op).getLanes(x.dtype()), length = axis.length.typical();
  if (axis.stride == 1) {
    // Threads share a reduction by its results.
    constexpr int64_t manyResults = 32, chunk = 8192, longestNorm = 1 << 18;
    bool isShared = countOf(op).typical() < manyResults && length >= 8 * chunk &&
                    (length > longestNorm || !isStretchedBack(op, axis));
    return isShared ? reduceInChunks(x, op.getKind(), axis, chooseChunkRows(axis.length, chunk))
                    : Expr();
  }
  if (axis.stride.isFixed() && 2 * axis.stride.constant() <= lanes)
    return length < shortest ? Expr()
                             : reduceSideBySide(x, op.getKind(), axis,
                                                registers * lanes / axis.stride.constant());
  // Whole columns would take a little from every page, and give threads few units.
  constexpr int64_t chunk = 32;
  return length < shortest / 2
             ? Expr()
             : reduceInChunks(x, op.getKind(), axis, chooseChunkRows(axis.length, chunk));
}

/// Reduces pixels before the few channels of each group. Null if `op` is not of that kind.
Expr reduceOuterAxesFirst(ExprBuilder &b, ReduceOp op) {
  constexpr int64_t fewPixels = 16, manyChannels = 128;
  Expr x = b(op.getInput());
  ArrayRef<int64_t> axes = op.getAxes();
  if (axes.size() < 2 || axes.back() != x.rank() - 1 || x.sizes().back() == 1 ||
      x.sizes().back().max() > manyChannels || op.getInput().getDefiningOp<WindowsOp>() ||
      Sizes(permute(x.sizes(), axes.drop_back())).product().typical() < fewPixels)
    return {};
  return x.widened().reduce(op.getKind(), axes.drop_back()).reduce(op.getKind(), axes.back());
}

void widenReduction(ReduceOp op) {
  OpBuilder builder(op);
  ExprBuilder b(builder, op.getLoc());
  std::optional<ReducedAxis> axis = findReducedAxis(op);
  Expr total = axis ? reduceInStages(b, op, *axis) : reduceOuterAxesFirst(b, op);
  if (!total)
    return;
  op.replaceAllUsesWith(total.cast(dtypeOf(op.getType())).reshape(sizesOf(op)).value());
  op.erase();
  if (auto last = axis ? nullptr : total.value().getDefiningOp<ReduceOp>())
    if (auto first = last.getInput().getDefiningOp<ReduceOp>(); first && findReducedAxis(first))
      widenReduction(first);
}

/// What each group of channels shares is stored for each channel, so that a vector spans groups.
void widenBroadcast(BroadcastOp op) {
  constexpr int64_t fewPixels = 16, manyChannels = 32;
  Sizes from = sizesOf(op.getInput()), to = sizesOf(op);
  if (to.size() < 3 || from.back() == to.back() || from[to.size() - 2] == 1 ||
      to.back().max() >= manyChannels || from[to.size() - 3] != 1 ||
      !isFloat(dtypeOf(op.getType())))
    return;
  from.back() = to.back();
  if (to.product().typical() < fewPixels * from.product().typical())
    return;
  OpBuilder builder(op);
  ExprBuilder b(builder, op.getLoc());
  op.getInputMutable().assign(inMemory(b(op.getInput()).broadcast(from)));
}

/// Needs: simplified ops.
/// Leaves: no long reduction on a CPU that would leave lanes or threads idle.
struct WidenReductionsPass final : impl::WidenReductionsPassBase<WidenReductionsPass> {
  void runOnOperation() override {
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cpu))
      if (auto reduce = dyn_cast<ReduceOp>(op))
        widenReduction(reduce);
    for (BroadcastOp op : getOperation().getOps<BroadcastOp>())
      if (!getIntendedDevice(op).isGpu())
        widenBroadcast(op);
  }
};

} // namespace
} // namespace ingot::cpu
