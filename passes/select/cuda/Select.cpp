#include "ops/compose/Idioms.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/cuda/Contractions.h"
#include "passes/select/cuda/LibraryOps.h"
#include "passes/select/cuda/MatmulTile.h"
#include "passes/select/cuda/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace ingot::cuda {

#define GEN_PASS_DEF_SELECTPASS
#include "passes/select/cuda/Passes.h.inc"

namespace {

// Each `spread` gives null where the op is best left as it is.

/// How many terms each thread or block should take first; `length` if one stage will do.
int64_t chooseChunk(int64_t count, int64_t length, bool isContiguous) {
  constexpr int64_t enoughBlocks = 128, blockChunk = 8192;
  constexpr int64_t wantedSums = 1 << 18, threadChunk = 32;
  int64_t chunk = isContiguous ? blockChunk : std::max(threadChunk, length * count / wantedSums);
  if (length <= 8 * chunk || (isContiguous && count >= enoughBlocks))
    return length;
  for (int64_t even = chunk; even < 2 * chunk; ++even)
    if (length % even == 0)
      return even;
  return chunk;
}

/// A few long reductions would leave most of the chip idle, so they take two stages.
Expr spread(ExprBuilder &b, ReduceOp op) {
  Expr x = b(op.getInput());
  Size count = countOf(op), length = Sizes(permute(x.sizes(), op.getAxes())).product();
  Axes kept = sequence(0, x.rank());
  llvm::erase_if(kept, [&](int64_t axis) { return llvm::is_contained(op.getAxes(), axis); });
  bool isContiguous = true;
  for (auto [size, reduced] : llvm::zip(x.sizes(), sizesOf(op)))
    isContiguous = size == 1 ? isContiguous : reduced == 1;
  int64_t chunk = chooseChunk(count.typical(), length.max(), isContiguous);
  if (chunk == length.max() || !isFloat(x.dtype()))
    return {};

  constexpr double identities[] = {0, 1, -HUGE_VAL, HUGE_VAL}; // By `ReduceKind`.
  Size chunks = ceilDiv(length, chunk);
  Size outer = isContiguous ? count : 1, inner = isContiguous ? 1 : count;
  Expr terms =
      x.widened()
          .transpose(isContiguous ? join({kept, op.getAxes()}) : join({op.getAxes(), kept}))
          .reshape({outer, length, inner})
          .pad({0, 0, 0}, {0, chunks * chunk - length, 0},
               identities[llvm::to_underlying(op.getKind())])
          .reshape({outer, chunks, chunk, inner});
  return terms.reduce(op.getKind(), 2).reduce(op.getKind(), 1).cast(x.dtype()).reshape(sizesOf(op));
}

/// Each step doubles the reach of every total, so all of them are computed side by side.
Expr spread(ExprBuilder &b, ScanOp op) {
  Expr totals = b(op.getInput()).widened();
  Size length = totals.sizes()[1];
  for (int64_t reach = 1; reach < length.max(); reach *= 2) {
    Expr earlier = totals.pad({0, reach, 0}, {0, 0, 0}, op.getKind() == ReduceKind::Sum ? -0.0 : 1);
    totals = combine(op.getKind(), totals, earlier.sliceAxis(1, 0, length));
  }
  return totals.cast(dtypeOf(op.getType()));
}

/// The first few of a long row are among the first few of its chunks. Both sorts are stable, so the
/// padding never comes before a key.
Expr spread(ExprBuilder &b, ArgsortOp op) {
  Expr keys = b(op.getKeys());
  Size rows = keys.sizes()[0], length = keys.sizes()[1], count = sizesOf(op)[1];
  if (!op.getCount() || 4 * count.max() > sharedKeys || length.max() <= sharedKeys ||
      !isFloat(keys.dtype()))
    return {};
  Size chunks = ceilDiv(length, sharedKeys);
  bool descending = op.getDescending();
  keys = keys.pad({0, 0}, {0, chunks * sharedKeys - length}, descending ? -HUGE_VAL : NAN);
  Expr within = argsort(keys.reshape({rows, chunks, sharedKeys}), 2, descending, count);
  Expr at = (within + positions(b, chunks, 1, 3) * sharedKeys).reshape({rows, chunks * count});
  return takeAlong(at, argsort(takeAlong(keys, at, 1), 1, descending, count), 1);
}

/// Otherwise a value that several kernels read would be stored in float32 too.
Expr widenInEachReader(ExprBuilder &b, Operation *op) {
  bool widens = isa<CastOp>(op) && dtypeOf(op->getOperand(0)) < DType::F32 &&
                dtypeOf(op->getResult(0)) == DType::F32;
  return widens ? b.create<WidenOp>(op->getOperand(0)) : Expr();
}

/// Needs: simplified, channels-last ops, with attentions claimed.
/// Leaves: on GPUs, the ops of libraries, other convolutions as matrix products of views, long sums
/// cut into parts that run side by side, no scan, and a tiling on each product that suits one.
struct SelectPass final : impl::SelectPassBase<SelectPass> {
  using Base::Base;

  /// From the last op to the first, so that each still sees its operands as the graph made them.
  LogicalResult replaceAll(function_ref<Expr(ExprBuilder &, Operation *)> rewrite) {
    SmallVector<Operation *> work = findRunTimeWork(getOperation(), DeviceKind::Cuda);
    for (Operation *op : llvm::reverse(work)) {
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      Expr better = isAttention(getSchedule(op)) ? Expr() : rewrite(b, op);
      if (b.failed())
        return failure();
      if (better) {
        op->getResult(0).replaceAllUsesWith(better);
        op->erase();
      }
    }
    eraseDeadOps(getOperation().front());
    return success();
  }

  void runOnOperation() override {
    auto policy = LibraryPolicy::of(backend, tf32);
    DenseSet<Value> weights = findStorableValues(getOperation());
    auto rewrite = [&](ExprBuilder &b, Operation *op) {
      if (op->hasTrait<IsContraction>())
        return rewriteContraction(b, op, policy, weights);
      return llvm::TypeSwitch<Operation *, Expr>(op)
          .Case<ReduceOp, ScanOp, ArgsortOp>([&](auto known) { return spread(b, known); })
          .Default(policy.use == LibraryPolicy::Use::Everything ? activateByDnn(b, op) : Expr());
    };
    if (failed(replaceAll(rewrite)))
      return signalPassFailure();
    for (GemmOp product : llvm::to_vector(getOperation().getOps<GemmOp>()))
      absorbEpilogue(product);
    // Comes last, since the choices above look for these casts.
    if (failed(replaceAll(widenInEachReader)))
      return signalPassFailure();
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cuda)) {
      if (!isa<MatmulOp, WordMatmulOp>(op) || isAttention(getSchedule(op)))
        continue;
      Sizes sizes = sizesOf(op->getResult(0));
      if (suitsTiles(sizes.takeBack(2)[0].max(), sizes.back().typical()))
        MatmulTile::choose(sizes.typical(), dtypeOf(op->getResult(0))).attachTo(op);
    }
  }
};

} // namespace
} // namespace ingot::cuda
