// Operators that write at computed positions.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

Expr addRows(Expr updates, Expr at, int64_t rows) {
  if (at.builder().failed())
    return at;
  Shape shape{1, rows, updates.shape()[1]};
  return unstack(
      at.builder().createAs<ScatterAddOp>(updates.dtype(), shape, insertAxis(updates, 0), at), 0,
      0);
}

/// Combines row `j` of `updates` into row `at[j]` of `table`; without `kind`, the last one wins.
///
/// The dialect can only add. So the updates are sorted by target, each run of them is reduced into
/// its last, and only that one's number is added, for its target to gather by.
Expr scatterRows(Expr table, Expr at, Expr updates, std::optional<ReduceKind> kind) {
  ExprBuilder &b = table.builder();
  if (b.failed() || updates.size() == 0)
    return table;
  int64_t rows = table.shape()[0], count = at.size();
  if (kind == ReduceKind::Sum && isFloat(table.dtype()))
    return table + addRows(updates, at, rows);

  Expr order = count > 1 ? argsort(at, 0, /*descending=*/false) : b.iota(1),
       targets = take(at, order, 0);
  if (kind) {
    updates = take(updates, order, 0);
    order = b.iota(count);
    for (int64_t reach = 1; reach < count; reach *= 2) {
      Expr isSameRun =
          insertAxis(equal(targets, targets.sliceAxis(0, 0, count - reach).pad(reach, 0, -1)), 1);
      Expr earlier = updates.sliceAxis(0, 0, count - reach).pad({reach, 0}, {0, 0});
      updates = select(isSameRun, combine(*kind, updates, earlier), updates);
    }
  }
  Expr isOverwritten = equal(targets, targets.sliceAxis(0, 1, count - 1).pad(0, 1, -1));
  Expr numbers = insertAxis(select(isOverwritten, 0, order + 1).cast(DType::F64), 1);
  Expr source = addRows(numbers, targets, rows).cast(DType::I64);
  Expr picked = take(updates, source.reshape(rows) - 1, 0);
  picked = kind ? combine(*kind, table, picked) : picked;
  return select(source > 0, picked, table);
}

/// `at` holds row-major positions among the first `axes` axes of `data`.
Expr scatter(Node &n, Expr data, size_t axes, Expr at, Expr updates) {
  // After the first, in the order of `ReduceKind`.
  static constexpr StringRef reductions[] = {"none", "add", "mul", "max", "min"};
  auto number = llvm::find(reductions, n.choice("reduction", reductions)) - std::begin(reductions);
  int64_t width = product(data.shape().drop_front(axes));
  Expr table = data.reshape({product(data.shape().take_front(axes)), width}),
       rows = updates.reshape({at.size(), width});
  return scatterRows(table, at.reshape(at.size()), rows,
                     number == 0 ? std::nullopt
                                 : std::optional(static_cast<ReduceKind>(number - 1)))
      .reshape(data.shape());
}

Results expandScatterElements(Node &n) {
  Expr at = locateElements(n, n[0].shape(), n.indices(1), n.axis(0));
  return n.hasShape(2, n[1].shape()) ? scatter(n, n[0], n[0].rank(), at, n[2]) : Results();
}

Results expandScatterND(Node &n) {
  Expr at = locateTuples(n, n[0].shape(), n.indices(1), 0);
  if (!n.ok() || !n.hasShape(2, join({at.shape(), n[0].shape().drop_front(n[1].shape().back())})))
    return {};
  return scatter(n, n[0], n[1].shape().back(), at, n[2]);
}

/// Writes a run of steps into each sequence of a cache.
Results expandTensorScatter(Node &n) {
  int64_t rank = n[0].rank(), axis = n.axis(-2);
  if (!n.require(axis > 0, "the axis cannot be that of the batch") || !n.hasRank(1, rank))
    return {};
  Shape shape(n[0].shape());
  int64_t steps = n[1].shape()[axis], size = std::exchange(shape[axis], steps);
  if (!n.hasShape(1, shape) || !n.hasShape(2, shape[0]) ||
      !n.require(steps <= size, "the update is longer than the cache"))
    return {};
  Expr start = n[2] ? n.indices(2).alongAxis(0, rank) : n.b.constant(DType::I64, {}, 0);
  bool wraps = n.choice("mode", {"linear", "circular"}) == "circular";
  if (Expr isAfterStart = start >= 0; !wraps)
    start = n.expect(start, isAfterStart & (start <= static_cast<double>(size - steps)),
                     "the update reaches outside the cache");
  Expr step = apply<ModOp>(positions(n.b, size, axis, rank) - start, static_cast<double>(size));
  Expr fresh = takeAlong(n[1], step.broadcast(n[0].shape()), axis);
  return select(step < static_cast<double>(steps), fresh, n[0]);
}

Results expandMaxUnpool(Node &n) {
  if (!n.hasRank(0, 3, maxRank) || !n.hasShape(1, n[0].shape()))
    return {};
  Window window(n, n.sizes("kernel_shape", n[0].rank() - 2, 1));
  Shape shape(n[0].shape());
  for (auto [axis, size] : llvm::enumerate(llvm::drop_begin(shape, 2)))
    size = isValidShape({size, window.strides[axis]})
               ? (size - 1) * window.strides[axis] + window.taps[axis] - window.padBefore[axis] -
                     window.padAfter[axis]
               : -1;
  // The standard's own test counts positions in the shape that the windows cover, and then pads.
  Shape wanted = n[2] ? n.constantIntegers(2) : shape, extra;
  Expr zeros = n.b.constant(n[0].dtype(), shape, 0);
  if (!n.require(wanted.size() == shape.size(), "output_shape needs a size for each axis"))
    return {};
  for (auto [size, covered] : llvm::zip(wanted, shape))
    extra.push_back(size - covered);
  return scatter(n, zeros, shape.size(), n.checkedIndices(n.indices(1), zeros.size()), n[0])
      .pad(Shape(shape.size(), 0), extra);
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
