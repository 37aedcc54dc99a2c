// Operators that write at computed positions.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

/// `at` holds row-major positions among the first `axes` axes of `data`.
Expr scatter(Node &n, Expr data, size_t axes, Expr at, Expr updates) {
  // After the first, in the order of `ReduceKind`.
  static constexpr StringRef reductions[] = {"none", "add", "mul", "max", "min", "mean"};
  auto number = llvm::find(reductions, n.choice("reduction", reductions)) - std::begin(reductions);
  Expr table = data.reshape(
      {data.sizes().takeFront(axes).product(), data.sizes().dropFront(axes).product()});
  if (reductions[number] == "mean") {
    DType wide = isFloat(data.dtype()) ? data.widened().dtype() : DType::I64;
    Expr total = scatterRows(table.cast(wide), at, updates.cast(wide), ReduceKind::Sum);
    Expr count = scatterRows(total.filled(1), at, updates.cast(wide).filled(1), ReduceKind::Sum);
    return ((isFloat(wide) ? total : total - apply<ModOp>(total, count)) / count)
        .cast(data.dtype())
        .reshape(data.sizes());
  }
  return scatterRows(table, at, updates,
                     number == 0 ? std::nullopt
                                 : std::optional(static_cast<ReduceKind>(number - 1)))
      .reshape(data.sizes());
}

Results expandScatterElements(Node &n) {
  Expr at = locateElements(n, n[0].sizes(), n.indices(1), n.axis(0));
  return n.hasShape(2, n[1].sizes()) ? scatter(n, n[0], n[0].rank(), at, n[2]) : Results();
}

Results expandScatterND(Node &n) {
  Expr at = locateTuples(n, n[0].sizes(), n.indices(1), 0);
  if (!n.ok())
    return {};
  int64_t picked = n[1].sizes().back().constant();
  return n.hasShape(2, Sizes::join({at.sizes(), n[0].sizes().dropFront(picked)}))
             ? scatter(n, n[0], picked, at, n[2])
             : Results();
}

/// Writes a run of steps into each sequence of a cache.
Results expandTensorScatter(Node &n) {
  int64_t rank = n[0].rank(), axis = n.axis(-2);
  if (!n.require(axis > 0, "the axis cannot be that of the batch") || !n.hasRank(1, rank))
    return {};
  Sizes shape = n[0].sizes();
  Size steps = n[1].sizes()[axis], size = std::exchange(shape[axis], steps);
  if (!n.hasShape(1, shape) || !n.hasShape(2, shape[0]) ||
      !n.requireAtMost(steps, size, "the update is longer than the cache"))
    return {};
  Expr start = n[2] ? n.indices(2).alongAxis(0, axis + 1) : n.b.constant(DType::I64, {}, 0);
  bool wraps = n.choice("mode", {"linear", "circular"}) == "circular";
  if (Expr isAfterStart = start >= 0; !wraps)
    start = n.expect(start, isAfterStart & (start <= start.filled(size - steps)),
                     "the update reaches outside the cache");
  Expr step = positions(n.b, steps, axis, axis + 1) + start;
  step = apply<ModOp>(step, step.filled(size));
  Expr first = n.b.iota(Sizes::join({shape.takeFront(axis), 1}));
  first = first * first.filled(size);
  return scatter(n, n[0], axis + 1, first + step, n[1]);
}

Results expandMaxUnpool(Node &n) {
  if (!n.hasRank(0, 3, maxRank) || !n.hasShape(1, n[0].sizes()))
    return {};
  Window window(n, n.sizes("kernel_shape", n[0].rank() - 2, 1));
  Sizes shape = n[0].sizes();
  for (auto [axis, size] : llvm::enumerate(llvm::drop_begin(shape, 2)))
    size = isValidShape(Sizes{size, window.strides[axis]})
               ? (size - 1) * window.strides[axis] + window.taps[axis] - window.padBefore[axis] -
                     window.padAfter[axis]
               : -1;
  Expr zeros = n.b.constant(n[0].dtype(), n[2] ? n.inputShape(2) : shape, 0);
  if (!n.require(zeros.rank() == n[0].rank(), "output_shape needs a size for each axis"))
    return {};
  return scatter(n, zeros, shape.size(), n.checkedIndices(n.indices(1), zeros.count()), n[0]);
}

} // namespace

void addScatterOperators(OperatorTable &table) {
  table.add("Scatter", expandScatterElements);
  table.add("ScatterElements", expandScatterElements);
  table.add("ScatterND", expandScatterND);
  table.add("TensorScatter", expandTensorScatter);
  table.add("MaxUnpool", expandMaxUnpool);
}

} // namespace ingot::onnx
