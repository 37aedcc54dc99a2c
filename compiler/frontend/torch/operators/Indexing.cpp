// Operators that pick elements by position.

#include "compiler/frontend/eager/Picking.h"
#include "compiler/frontend/torch/operators/Subscripts.h"
#include "compiler/frontend/torch/reader/Operators.h"

namespace ingot::torch {

namespace {

Expr expandIndex(Node &n) {
  Expr x = n[0];
  SmallVector<Expr> indices = n.list(1);
  auto isGiven = [](Expr index) { return static_cast<bool>(index); };
  // Positions that follow from sizes may be a slice.
  if (const Expr *only = llvm::find_if(indices, isGiven);
      llvm::count_if(indices, isGiven) == 1 && only->dtype() == DType::I64)
    return pickSlices(n, x, *only, n.resolve(only - indices.begin(), x.rank()));
  Subscripts subscripts(n, x, indices);
  return take(subscripts.table, subscripts.at, 1).reshape(subscripts.shape);
}

Expr lookUpRows(Node &n, Expr table, Expr indices) {
  if (!n.hasRank(table, 2, 2))
    return table;
  indices = indices.cast(DType::I64);
  if (std::optional<Progression> steps = n.knownProgression(indices);
      steps && steps->first.min() >= 0 && steps->step >= 0)
    return pickSlices(n, table, indices, 0);
  return take(table, n.checkedRows(indices, table.sizes()[0], "the embedding"), 0);
}

Expr expandEmbedding(Node &n) {
  Expr rows = lookUpRows(n, n[0], n[1]);
  double padding = n.real("padding_idx", -1);
  n.require(!n.flag("scale_grad_by_freq") || !n.mayDifferentiate(),
            "scale_grad_by_freq is not supported with gradients");
  if (padding < 0 || !n.mayDifferentiate())
    return rows;
  return select(insertAxis(equal(n[1], padding), n[1].rank()), apply<StopGradientOp>(rows), rows);
}

Results expandEmbeddingBag(Node &n) {
  n.ignore({"scale_grad_by_freq"});
  Expr indices = n[1].cast(DType::I64), starts = n[2].cast(DType::I64);
  int64_t mode = n.integer("mode");
  if (!n.hasRank(indices, 1, 1) || !n.hasRank(starts, 1, 1) || !n.hasRank(n[0], 2, 2))
    return {};
  // A 1 at each start, summed up, counts the bags that have begun.
  Size count = indices.count(),
       bags = starts.count() - static_cast<int>(n.flag("include_last_offset"));
  Expr marks = scatterRows(n.b.constant(DType::I64, count + 1, 0), starts, starts.filled(1),
                           ReduceKind::Sum);
  Expr bag = cumulative(marks, 0).sliceAxis(0, 0, count) - 1;
  // What belongs to no bag goes to a spare one.
  bag = select(equal(indices, n.real("padding_idx", -1)), bag.filled(bags), bag);
  Expr rows = lookUpRows(n, n.operand(0), indices);
  if (n.has("per_sample_weights"))
    rows = rows * insertAxis(n.operand("per_sample_weights"), 1);
  auto collect = [&](Expr values, ReduceKind kind) {
    Expr empty = n.b.constant(values.dtype(), {bags + 1, n.sizeOf(values, 1)},
                              kind == ReduceKind::Max ? -HUGE_VAL : 0);
    return scatterRows(empty, bag, values, kind).sliceAxis(0, 0, bags);
  };
  Expr sizes = collect(n.b.constant(rows.dtype(), {count, 1}, 1), ReduceKind::Sum);
  if (mode == 2)
    return select(sizes > 0, collect(rows, ReduceKind::Max), 0);
  return mode == 1 ? collect(rows, ReduceKind::Sum) / apply<MaxOp>(sizes, 1)
                   : collect(rows, ReduceKind::Sum);
}

Expr gatherElements(Node &n, Expr x, Expr indices, int64_t axis) {
  Expr at = locateElements(n, x.sizes(), indices.cast(DType::I64), axis);
  return takeChecked(n, x.reshape(x.count()), at);
}

Expr expandTakeAlongDim(Node &n) {
  Expr x = n[0], indices = n[1];
  if (!n.has("dim"))
    return pickSlices(n, x.reshape(x.count()), indices.reshape(indices.count()), 0);
  int64_t axis = n.axis("dim", x);
  if (!n.hasRank(indices, x.rank(), x.rank()))
    return x;
  Sizes shape = findCommonSizes(unstack(x, axis, 0).sizes(), unstack(indices, axis, 0).sizes());
  auto stretch = [&](Expr y) {
    return n.ok() ? y.broadcast(Sizes::join(
                        {shape.takeFront(axis), y.sizes()[axis], shape.dropFront(axis)}))
                  : y;
  };
  return gatherElements(n, stretch(x), stretch(indices), axis);
}

/// A vector for each axis.
Results findNonzero(Node &n) {
  Expr x = withAxis(n[0]);
  Results coordinates;
  llvm::append_range(coordinates, unravel(n.findTrue(x.cast(DType::Bool)), x.sizes()));
  return coordinates;
}

Expr expandMaskedSelect(Node &n) {
  Sizes shape = findCommonSizes(n[0].sizes(), n[1].sizes());
  Expr x = n[0].broadcast(shape);
  return take(x.reshape(x.count()), n.findTrue(n[1].cast(DType::Bool).broadcast(shape)), 0);
}

Expr expandOneHot(Node &n) {
  Expr x = n[0].cast(DType::I64);
  Size classes = n.size("num_classes", -1);
  if (Sizes found;
      classes == -1 && !(found = n.sizesIn(x.reduce(ReduceKind::Max, sequence(0, x.rank())) + 1,
                                           "its number of classes"))
                            .empty())
    classes = found[0];
  return equal(insertAxis(n.checkedRows(x, classes, "its classes"), x.rank()), n.b.iota(classes));
}

} // namespace

void addIndexingOperators(OperatorTable &table) {
  using enum Operator::Kind;
  table.add("index _unsafe_index", expandIndex, IsLinear);
  table.add(
      "index_select",
      [](Node &n) {
        Expr x = withAxis(n[0]);
        return pickSlices(n, x, withAxis(n[2].cast(DType::I64)), n.axis(1, x));
      },
      IsLinear);
  table.add("take", [](Node &n) {
    return pickSlices(n, n[0].reshape(n[0].count()), n[1].cast(DType::I64), 0);
  });
  table.add(
      "gather",
      [](Node &n) {
        Expr x = withAxis(n[0]);
        return gatherElements(n, x, withAxis(n[2]), n.axis(1, x));
      },
      IsLinear);
  table.add("take_along_dim", expandTakeAlongDim);
  table.add("embedding", expandEmbedding);
  table.add("embedding_bag _embedding_bag _embedding_bag_forward_only", expandEmbeddingBag);
  table.add("nonzero argwhere",
            [](Node &n) { return stack(findNonzero(n), 1).sliceAxis(1, 0, n[0].rank()); });
  table.add("where nonzero_numpy", findNonzero);
  table.add("masked_select", expandMaskedSelect);
  table.add("one_hot", expandOneHot);
}

} // namespace ingot::torch
