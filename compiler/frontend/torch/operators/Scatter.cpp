// Operators that write at computed positions.

#include "compiler/frontend/eager/Picking.h"
#include "compiler/frontend/torch/operators/Subscripts.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Reductions.h"

namespace ingot::torch {

namespace {

Expr putAt(Node &n, Expr x, ArrayRef<Expr> indices, Expr values, std::optional<ReduceKind> kind) {
  Subscripts subscripts(n, x, indices);
  if (!n.ok())
    return x;
  // A value may have more leading axes of size 1 than it needs.
  size_t extra = values.rank() - std::min<size_t>(values.rank(), subscripts.shape.size());
  Expr table = subscripts.table, at = subscripts.at.reshape(subscripts.at.count());
  values =
      values.cast(x.dtype()).reshape(values.sizes().dropFront(extra)).broadcast(subscripts.shape);
  if (values.count() == 0)
    return x;
  DType type = x.dtype() == DType::Bool && kind ? DType::I32 : x.dtype();
  Expr updates = values.cast(type).reshape({table.sizes()[0], at.count(), table.sizes()[2]});
  return subscripts.restore(
      n.b.create<ScatterOp>(updates, at, table.cast(type), kind.value_or(ReduceKind::Sum), !kind));
}

Expr expandIndexPut(Node &n) {
  Expr x = n[0], values = n[2].cast(x.dtype());
  SmallVector<Expr> indices = n.list(1);
  bool adds = n.flag("accumulate");
  // One value under a mask needs no positions, whose number only a run could tell.
  const Expr *mask = llvm::find_if(indices, [](Expr index) { return static_cast<bool>(index); });
  if (mask + 1 == indices.end() && mask->dtype() == DType::Bool && values.count() == 1 &&
      std::ssize(indices) - 1 + mask->rank() <= x.rank()) {
    Sizes aligned = Sizes::join({Shape(indices.size() - 1, 1), mask->sizes()});
    aligned.resize(x.rank(), 1);
    return select(mask->reshape(aligned), adds ? x + values.reshape({}) : values.reshape({}), x);
  }
  return putAt(n, x, indices, values, adds ? std::optional(ReduceKind::Sum) : std::nullopt);
}

/// For the operators that take `self`, `dim` and `index`.
Expr putAlong(Node &n, Expr values, std::optional<ReduceKind> kind) {
  Expr x = withAxis(n[0]);
  SmallVector<Expr> indices(n.axis(1, x));
  indices.push_back(withAxis(n[2].cast(DType::I64)));
  return putAt(n, x, indices, values, kind);
}

Expr scatterElements(Node &n, StringRef reduction, bool includesSelf) {
  Expr x = withAxis(n.operand(0)), indices = withAxis(n[2].cast(DType::I64)), source = n.operand(3);
  Expr at = locateElements(n, x.sizes(), indices, n.axis(1, x)), table = x.reshape(x.count());
  // The source may be larger than the indices.
  Expr updates = source.rank() == 0 ? source.broadcast(indices.sizes())
                                    : source.slice(Sizes(indices.rank(), 0), indices.sizes(),
                                                   Shape(indices.rank(), 1));
  if (reduction.empty())
    return scatterRows(table, at, updates, std::nullopt).reshape(x.sizes());
  ReduceKind kind = llvm::StringSwitch<ReduceKind>(reduction)
                        .Cases("prod", "multiply", ReduceKind::Product)
                        .Case("amax", ReduceKind::Max)
                        .Case("amin", ReduceKind::Min)
                        .Default(ReduceKind::Sum);
  if (!includesSelf) {
    Expr neutral = kind >= ReduceKind::Max
                       ? extreme(n.b, x.dtype(), updates.sizes(), kind == ReduceKind::Min)
                       : updates.filled(kind == ReduceKind::Product ? 1 : 0);
    table = scatterRows(table, at, neutral, std::nullopt);
  }
  Expr total = scatterRows(table, at, updates, kind);
  if (reduction == "mean") {
    Expr count = apply<MaxOp>(
        scatterRows(table.filled(includesSelf ? 1 : 0), at, updates.filled(1), kind), 1);
    total = (isFloat(x.dtype()) ? total : total - apply<ModOp>(total, count)) / count;
  }
  return total.reshape(x.sizes());
}

Expr expandMaskedScatter(Node &n) {
  Expr x = n[0].broadcast(findCommonSizes(n[0].sizes(), n[1].sizes()));
  Expr mask = n[1].cast(DType::Bool).broadcast(x.sizes()).reshape(x.count()),
       source = n[2].reshape(n[2].count());
  if (source.count() == 0)
    return n.expect(x, ~mask, "the source is too short");
  Expr taken = cumulative(mask.cast(DType::I64), 0);
  taken = n.expect(taken, taken <= taken.filled(source.count()), "the source is too short");
  return select(mask, take(source, taken - 1, 0), x.reshape(x.count())).reshape(x.sizes());
}

Expr expandEmbeddingBackward(Node &n) {
  Expr indices = n[1].cast(DType::I64).reshape(n[1].count()), gradient = n.operand(0);
  Size rows = n.size(2);
  if (!n.hasRank(gradient, 1))
    return gradient;
  gradient = gradient.reshape({indices.count(), gradient.sizes().back()});
  indices = n.checkedRows(indices, rows, "the embedding");
  Expr zeros = n.b.constant(gradient.dtype(), {rows, n.sizeOf(gradient, 1)}, 0);
  Expr total =
      scatterRows(zeros, indices, select(insertAxis(equal(indices, n.real(3)), 1), 0, gradient),
                  ReduceKind::Sum);
  return n.flag(4)
             ? total /
                   apply<MaxOp>(scatterRows(zeros, indices, gradient.filled(1), ReduceKind::Sum), 1)
             : total;
}

Expr expandHistogram(Node &n) {
  Expr x = n[0].reshape(n[0].count()).cast(isFloat(n[0].dtype()) ? n.computedType() : DType::F64);
  double least = n.real("min"), most = n.real("max");
  int64_t bins = n.integer("bins", 100);
  n.require(least < most, "it needs a minimum below its maximum");
  Expr bin =
      apply<MinOp>(((x - least) * static_cast<double>(bins) / (most - least)).cast(DType::I64),
                   static_cast<double>(bins - 1));
  return scatterRows(n.b.constant(DType::I64, bins, 0), bin,
                     ((x >= least) & (x <= most)).cast(DType::I64), ReduceKind::Sum);
}

} // namespace

void addScatterOperators(OperatorTable &table) {
  table.add("index_put _unsafe_index_put", expandIndexPut);
  table.add("index_copy index_fill", [](Node &n) { return putAlong(n, n[3], std::nullopt); });
  table.add("index_add", [](Node &n) {
    return putAlong(n, n.has("alpha") ? n[3] * n.real("alpha") : n[3], ReduceKind::Sum);
  });
  table.add("scatter", [](Node &n) {
    return scatterElements(n, n.choice("reduce", {"", "add", "multiply"}), /*includesSelf=*/true);
  });
  table.add("scatter_add",
            [](Node &n) { return scatterElements(n, "sum", /*includesSelf=*/true); });
  table.add("scatter_reduce", [](Node &n) {
    StringRef reduction = n.choice("reduce", {"sum", "prod", "mean", "amax", "amin"});
    return scatterElements(n, reduction, n.flag("include_self", true));
  });
  table.add("masked_scatter", expandMaskedScatter);
  table.add("embedding_dense_backward", expandEmbeddingBackward);
  table.add("histc", expandHistogram);
}

} // namespace ingot::torch
