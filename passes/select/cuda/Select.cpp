#include "ops/compose/ConvViews.h"
#include "ops/compose/Idioms.h"
#include "ops/dialect/Requirements.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/select/common/Libraries.h"
#include "passes/select/cuda/MatmulTile.h"
#include "passes/select/cuda/Passes.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace ingot::cuda {

#define GEN_PASS_DEF_SELECTPASS
#include "passes/select/cuda/Passes.h.inc"

namespace {

/// [batch, rows, depth] by [batch, depth, columns]. Where that is too few tiles to fill the chip,
/// parts of the sum become batches, and a second kernel adds them.
Expr multiply(Expr lhs, Expr rhs) {
  if (lhs.builder().failed())
    return lhs;
  Shape result{lhs.shape()[0], lhs.shape()[1], rhs.shape()[2]};
  int64_t depth = rhs.shape()[1];
  // Partial sums of a narrow type would each be rounded.
  bool maySplit = byteSizeOf(lhs.dtype()) >= 4 && suitsTiles(result[1], result[2]);
  int64_t parts = maySplit ? chooseSplit(result, depth) : 1;
  return multiplyInParts(lhs, rhs, parts,
                         [](Expr left, Expr right) { return matmul(left, right); });
}

// Each `rewrite` gives null where the op is best left as it is.

bool hasOtherVariants(Operation *op) {
  auto all = op->getParentOfType<ModuleOp>()->getParentOfType<ModuleOp>();
  return all && !llvm::hasSingleElement(all.getOps<ModuleOp>());
}

Expr rewrite(ExprBuilder &b, MatmulOp op) {
  ArrayRef<int64_t> shape = shapeOf(op);
  if (chooseSplit(shape, op.getDepth().constant()) == 1)
    return {};
  auto asBatch = [&](Value operand, bool transposed) {
    // A variant that does not split the sum stores a weight as it is, and so must this one.
    Expr x = transposed && hasOtherVariants(op) ? inMemory(b(operand)) : b(operand);
    x = x.reshape(join({product(shape.drop_back(2)), shapeOf(operand).take_back(2)}));
    return transposed ? x.moveAxis(2, 1) : x;
  };
  Expr lhs = asBatch(op.getLhs(), op.getTransposeLhs());
  return multiply(lhs, asBatch(op.getRhs(), op.getTransposeRhs())).reshape(shape);
}

/// Each element is read many times, so a pass that makes its channels contiguous pays.
Expr withStoredChannels(Expr x) { return x.shape().back() % 4 == 0 ? inMemory(x) : x; }

bool suitsTiles(const ConvGeometry &g) {
  return cuda::suitsTiles(product(ArrayRef(g.filter).drop_back()), g.featuresPerGroup());
}

Expr convolve(Expr image, Expr filter, const ConvGeometry &g) {
  if (!suitsTiles(g))
    return conv(image, filter, g);
  Expr windows = unfold(padImage(withStoredChannels(image), g), g);
  return mergeGroups(multiply(windows, splitGroups(withStoredChannels(filter), g)), g.features);
}

Expr rewrite(ExprBuilder &b, ConvOp op) {
  return convolve(b(op.getImage()), b(op.getFilter()), op.getGeometry());
}

Expr rewrite(ExprBuilder &b, ConvTransposeOp op) {
  ConvGeometry g = op.getGeometry();
  if (std::optional<ConvGeometry> forward = asForwardConv(g))
    return convolve(b(op.getFeatures()), mirrorFilter(b(op.getFilter()), g), *forward);
  if (!suitsTiles(g))
    return {};
  Expr rows = splitGroups(withStoredChannels(b(op.getFeatures())), g);
  return fold(inMemory(multiply(
                  rows, splitGroups(withStoredChannels(b(op.getFilter())), g).moveAxis(2, 1))),
              g);
}

Expr rewrite(ExprBuilder &b, ConvFilterOp op) {
  ConvGeometry g = op.getGeometry();
  if (!suitsTiles(g))
    return {};
  Expr windows = unfold(padImage(withStoredChannels(b(op.getImage())), g), g).moveAxis(2, 1);
  return mergeGroups(multiply(windows, splitGroups(withStoredChannels(b(op.getFeatures())), g)),
                     g.filter);
}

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
Expr rewrite(ExprBuilder &b, ReduceOp op) {
  Expr x = b(op.getInput());
  int64_t count = product(shapeOf(op)), length = x.size() / count;
  Axes kept = sequence(0, x.rank());
  llvm::erase_if(kept, [&](int64_t axis) { return llvm::is_contained(op.getAxes(), axis); });
  bool isContiguous = true;
  for (auto [size, reduced] : llvm::zip(x.shape(), shapeOf(op)))
    isContiguous = size == 1 ? isContiguous : reduced == 1;
  int64_t chunk = chooseChunk(count, length, isContiguous), chunks = ceilDiv(length, chunk);
  if (chunks == 1 || !isFloat(x.dtype()))
    return {};

  constexpr double identities[] = {0, 1, -HUGE_VAL, HUGE_VAL}; // By `ReduceKind`.
  int64_t outer = isContiguous ? count : 1, inner = count / outer;
  Expr terms =
      x.widened()
          .transpose(isContiguous ? join({kept, op.getAxes()}) : join({op.getAxes(), kept}))
          .reshape({outer, length, inner})
          .pad({0, 0, 0}, {0, chunks * chunk - length, 0},
               identities[llvm::to_underlying(op.getKind())])
          .reshape({outer, chunks, chunk, inner});
  return terms.reduce(op.getKind(), 2).reduce(op.getKind(), 1).cast(x.dtype()).reshape(shapeOf(op));
}

/// Each step doubles the reach of every total, so all of them are computed side by side.
Expr rewrite(ExprBuilder &b, ScanOp op) {
  Expr totals = b(op.getInput()).widened();
  int64_t length = totals.shape()[1];
  for (int64_t reach = 1; reach < length; reach *= 2)
    totals =
        combine(op.getKind(), totals,
                totals.sliceAxis(1, 0, length - reach)
                    .pad({0, reach, 0}, {0, 0, 0}, op.getKind() == ReduceKind::Sum ? -0.0 : 1));
  return totals.cast(dtypeOf(op.getType()));
}

/// Needs: simplified, channels-last ops.
/// Leaves: on GPUs, large matrix products marked for cuBLAS, convolutions as matrix products of
/// views, long sums cut into parts that run side by side, no scan, and a tiling on each product
/// that suits one.
struct SelectPass final : impl::SelectPassBase<SelectPass> {
  using Base::Base;

  /// Only where the product dwarfs the pass over the result that a separate epilogue costs.
  bool prefersLibrary(Operation *op) const {
    constexpr int64_t large = 512;
    auto product = dyn_cast<MatmulOp>(op);
    if (!product || backend == "generated" || !suitsLibrary(op))
      return false;
    ArrayRef<int64_t> size = shapeOf(product).take_back(2);
    return backend == stringifyEnum(Schedule::Cublas) ||
           std::min({size[0], size[1], product.getDepth().constant()}) >= large;
  }

  static LogicalResult refuseRanges(func::FuncOp function) {
    SmallVector<Dimension> dimensions = listDimensions(function);
    auto control =
        llvm::find_if(function.front(), [](Operation &op) { return isa<MeasureOp, LoopOp>(op); });
    bool hasControl = control != function.front().end();
    if (dimensions.empty() && !hasControl)
      return success();
    for (Operation &op : function.front())
      for (OpOperand &use : op.getOpOperands())
        for (DeviceAttr device : {getIntendedDevice(use), getDevice(use.get())})
          if (device.isGpu() && hasControl)
            return mlir::emitError(control->getLoc())
                   << "a model on " << device.str()
                   << " cannot have a loop or a size that the data decides";
          else if (device.isGpu())
            return mlir::emitError(op.getLoc())
                   << "a model on " << device.str() << " cannot take a range, but '"
                   << dimensions[0].name << "' is one; list its sizes, as in 1|4|16";
    return success();
  }

  void runOnOperation() override {
    if (failed(refuseRanges(getOperation())))
      return signalPassFailure();
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cuda)) {
      // Tiles are for floats, so products of bytes go element by element.
      if (op->hasTrait<IsContraction>() && !isFloat(dtypeOf(op->getResult(0))))
        continue;
      if (prefersLibrary(op)) {
        setTiling(op, Schedule::Cublas);
        continue;
      }
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      Expr better = llvm::TypeSwitch<Operation *, Expr>(op)
                        .Case<MatmulOp, ConvOp, ConvTransposeOp, ConvFilterOp, ReduceOp, ScanOp>(
                            [&](auto known) { return rewrite(b, known); })
                        .Default(Expr());
      if (b.failed())
        return signalPassFailure();
      if (better) {
        op->getResult(0).replaceAllUsesWith(better);
        op->erase();
      }
    }
    for (Operation *op : findRunTimeWork(getOperation(), DeviceKind::Cuda))
      if (ArrayRef<int64_t> shape = shapeOf(op->getResult(0));
          isa<MatmulOp>(op) && !isLibrary(getSchedule(op)) && isFloat(dtypeOf(op->getResult(0))) &&
          cuda::suitsTiles(shape[shape.size() - 2], shape.back()))
        MatmulTile::choose(shape, dtypeOf(op->getResult(0))).attachTo(op);
  }
};

} // namespace
} // namespace ingot::cuda
