// Operators that look values up by position, or put them there.

#include "compiler/frontend/mxnet/reader/Operator.h"

namespace ingot::mxnet {
namespace {

void constrainEmbedding(PendingNode &n) {
  n.expectShape(n.input(1), {n.positive("input_dim"), n.positive("output_dim")});
  n.sameDTypes({n.input(1), n.output()});
  std::optional<DType> dtype = n.dtype("dtype");
  // Every export names float32, which must not stand in the way of a weight of another type.
  if (dtype && dtype != DType::F32)
    n.expectDType(n.input(1), *dtype);
}

/// `raise` cannot raise in a compiled model, so it wraps as it does for negative indices.
Expr applyMode(Node &n, Expr indices, const Size &size) {
  Expr whole = indices.cast(DType::I64);
  bool wraps = n.choice("mode", {"clip", "wrap", "raise"}) != "clip";
  return wraps ? apply<ModOp>(whole, whole.filled(size)) : whole;
}

Results expandTake(Node &n) {
  int64_t axis = n.axis("axis", 0, n[0].rank());
  return n.ok() ? take(n[0], applyMode(n, n[1], n[0].sizes()[axis]), axis) : Results();
}

Results expandPick(Node &n) {
  int64_t axis = n.axis("axis", -1, n[0].rank());
  if (!n.ok())
    return {};
  Sizes shape = n[0].sizes();
  Size size = std::exchange(shape[axis], 1);
  if (!n.require(n.needEqual(n[1].count(), shape.product()), "the index has shape " +
                                                                 n[1].sizes().str() + ", but " +
                                                                 shape.str() + " is needed"))
    return {};
  Expr picked = takeAlong(n[0], applyMode(n, n[1], size).reshape(shape), axis);
  shape.erase(shape.begin() + axis);
  return n.flag("keepdims", false) ? picked : n.reshapeResult(picked, shape);
}

Results expandOneHot(Node &n) {
  int64_t rank = n[0].rank();
  Expr classes = positions(n.b, n.integer("depth"), rank, rank + 1);
  Expr on = n.b.constant(n.dtype("dtype").value_or(DType::F32), {}, n.real("on_value", 1));
  return select(equal(insertAxis(n[0].cast(DType::I64), rank), classes), on,
                n.real("off_value", 0));
}

/// Row-major positions in the leading axes of `shape`, from one coordinate for each along the
/// first axis of `coordinates`. Negative ones count from the end.
Expr flattenCoordinates(Node &n, Expr coordinates, const Sizes &shape) {
  int64_t count =
      coordinates.rank() > 0 ? n.b.fixed(coordinates.sizes()[0], "the number of coordinates") : 0;
  if (n.b.failed() ||
      !n.require(count > 0 && count <= std::ssize(shape),
                 "indices of shape " + coordinates.sizes().str() + " do not suit " + shape.str()))
    return {};
  Expr position;
  for (int64_t axis = 0; axis < count; ++axis) {
    Quantity size = n.number(shape[axis]);
    Expr given = unstack(coordinates.cast(DType::I64), 0, axis);
    Expr own = apply<ModOp>(given, size.like(given));
    position = position ? position * size + own : own;
  }
  return position;
}

Results expandGather(Node &n) {
  Expr position = flattenCoordinates(n, n[1], n[0].sizes());
  if (!position)
    return {};
  int64_t leading = n[1].sizes()[0].constant();
  return n.reshapeResult(take(groupAxes(n[0], 0, leading), position, 1),
                         Sizes::join({n[1].sizes().dropFront(), n[0].sizes().dropFront(leading)}));
}

/// Where indices repeat, MXNet leaves the result open. Here their values add.
Results expandScatter(Node &n) {
  Shape shape = n.integers("shape");
  n.require(isValidShape(shape), describeInvalidShape(shape));
  Expr position = flattenCoordinates(n, n[1], shape);
  if (!position)
    return {};
  int64_t leading = n[1].sizes()[0].constant(),
          width = product(ArrayRef(shape).drop_front(leading));
  Expr zeros = n.b.constant(n[0].dtype(), {product(ArrayRef(shape).take_front(leading)), width}, 0);
  return scatterRows(zeros, position, n[0], ReduceKind::Sum).reshape(shape);
}

Results expandIndexCopy(Node &n) {
  if (!n.require(n[0].rank() > 0 && n[1].rank() == 1 && n.needElements(n[1]) &&
                     n.needShape(n[2], Sizes::join({n[1].count(), n[0].sizes().dropFront()})),
                 "it needs one new row for each index"))
    return {};
  Expr hits = equal(positions(n.b, n[0].sizes()[0], 0, 2), n[1].cast(DType::I64).alongAxis(1, 2));
  Expr source = select(hits, positions(n.b, n[1].count(), 1, 2), -1).reduce(ReduceKind::Max, 1);
  Expr fresh = take(n[2], source.reshape(source.count()), 0);
  return select(source.alongAxis(0, n[0].rank()) >= 0, fresh, n[0]);
}

Results expandRavel(Node &n) {
  Expr position = flattenCoordinates(n, n[0], n.integers("shape"));
  return position ? position.cast(n[0].dtype()) : Results();
}

Results expandUnravel(Node &n) {
  Shape shape = n.integers("shape");
  if (!n.require(!shape.empty() && isValidShape(shape), "shape is missing or invalid"))
    return {};
  SmallVector<Expr> coordinates;
  for (auto [stride, size] : llvm::zip(rowMajorStrides(shape), shape))
    coordinates.push_back(apply<ModOp>(n[0].cast(DType::I64) / static_cast<double>(stride),
                                       static_cast<double>(size)));
  return stack(coordinates, 0).cast(n[0].dtype());
}

/// The diagonal `offset` above the main one of two axes, as a new last axis.
Expr diagonal(Node &n, Expr x, int64_t offset) {
  int64_t first = n.axis("axis1", 0, x.rank()), second = n.axis("axis2", 1, x.rank());
  if (!n.require(first != second, "axis1 and axis2 must differ"))
    return x;
  Axes others = sequence(0, x.rank());
  llvm::erase_if(others, [&](int64_t axis) { return axis == first || axis == second; });
  Size rows = x.sizes()[first], columns = x.sizes()[second];
  int64_t row = std::max<int64_t>(-offset, 0), column = std::max<int64_t>(offset, 0);
  Size count = maxOf(minOf(rows - row, columns - column), 0), start = row * columns + column;
  Expr flat = x.transpose(join({others, first, second}))
                  .reshape(Sizes::join({permute(x.sizes(), others), rows * columns}));
  if (std::optional<int64_t> step = (columns + 1).fixed())
    return flat.sliceAxis(std::ssize(others), count == 0 ? 0 : start, count, *step);
  // A slice's step cannot vary.
  Expr at = n.b.iota(count) * n.number(columns + 1);
  return take(flat, at + at.filled(start), std::ssize(others));
}

Expr diagonalMatrix(Expr vector, int64_t offset) {
  Size side = vector.count() + std::abs(offset);
  Expr columns = positions(vector.builder(), side, 1, 2),
       rows = positions(vector.builder(), side, 0, 2);
  Expr padded = vector.reshape(vector.count())
                    .pad(std::max<int64_t>(offset, 0), std::max<int64_t>(-offset, 0));
  return select(equal(columns - rows, static_cast<double>(offset)), padded, 0);
}

Results expandDiag(Node &n) {
  int64_t offset = n.integer("k", 0);
  return n[0].rank() == 1 ? diagonalMatrix(n[0], offset) : diagonal(n, n[0], offset);
}

Results expandTrace(Node &n) {
  Expr along = diagonal(n, n[0], n.integer("offset", 0));
  return n.ok() ? unstack(along.sum(along.rank() - 1), along.rank() - 1, 0) : Results();
}

/// Keeps the diagonals that stand in that relation to diagonal `k`.
template <Predicate keeps>
Results expandTriangle(Node &n) {
  if (!n.require(n[0].rank() > 0, "the data needs an axis"))
    return {};
  Sizes matrix = n[0].sizes().takeBack(2);
  Expr columns = positions(n.b, matrix.back(), 1, 2);
  return select(compare(keeps, columns - positions(n.b, matrix.front(), 0, 2), n.real("k", 0)),
                n[0], 0);
}

} // namespace

void addIndexingOperators(OperatorTable &table) {
  table.add({"Embedding", "_contrib_SparseEmbedding", "_npx_embedding"},
            {[](Node &n) { return take(n[1], n[0], 0); }, {"data", "weight"}, constrainEmbedding});
  auto byIndices = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    table.add(names, {expand, {"data", "indices"}, dtypeOfFirstInput});
  };
  byIndices({"take", "_npi_take"}, expandTake);
  byIndices({"pick", "choose_element_0index", "batch_take", "_npx_pick"}, expandPick);
  byIndices({"gather_nd", "_npi_gather_nd", "_npx_gather_nd"}, expandGather);
  byIndices({"scatter_nd"}, expandScatter);
  table.add({"_contrib_index_copy"}, {expandIndexCopy, {"old", "index", "new"}, dtypeOfFirstInput});
  table.add({"one_hot", "_npx_one_hot"}, {expandOneHot, {"indices"}, unconstrained});
  table.add({"ravel_multi_index", "_ravel_multi_index"}, {expandRavel});
  table.add({"unravel_index", "_unravel_index"}, {expandUnravel});
  table.add({"diag", "_np_diag"}, {expandDiag});
  table.add({"_np_diagflat"}, {[](Node &n) { return diagonalMatrix(n[0], n.integer("k", 0)); }});
  table.add({"_np_diagonal"}, {[](Node &n) { return diagonal(n, n[0], n.integer("offset", 0)); }});
  table.add({"_np_trace"}, {expandTrace});
  table.add({"_npi_tril"}, {expandTriangle<Predicate::Le>});
  table.add({"_npi_triu"}, {expandTriangle<Predicate::Ge>});
}

} // namespace ingot::mxnet
