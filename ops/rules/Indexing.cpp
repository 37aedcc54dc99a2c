#include "ops/dialect/Ops.h"

namespace ingot {

static bool hasValidOperands(Operation *op) {
  Value data = op->getOperand(0), indices = op->getOperand(1);
  if (rankOf(data) == 3 && rankOf(indices) == 1 && dtypeOf(indices) == DType::I64)
    return true;
  invalid(op, "needs a tensor of three axes and a vector of i64, but has {0} and {1}",
          formatType(data.getType()), formatType(indices.getType()));
  return false;
}

/// Calls `visit(position in the picked rows, position in the table)` for every picked element.
static void forEachPicked(ArrayRef<int64_t> table, const Tensor &indices,
                          function_ref<void(int64_t, int64_t)> visit) {
  int64_t position = 0;
  for (int64_t i = 0; i < table[0] && table[1] > 0; ++i) {
    for (int64_t j = 0; j < indices.size(); ++j) {
      int64_t row = std::clamp<int64_t>(indices.integer(j), 0, table[1] - 1);
      for (int64_t k = 0; k < table[2]; ++k)
        visit(position++, (i * table[1] + row) * table[2] + k);
    }
  }
}

RankedTensorType GatherOp::inferType() {
  if (!hasValidOperands(*this))
    return {};
  Sizes shape = sizesOf(getTable());
  if (std::exchange(shape[1], countOf(getIndices())) == 0 && shape.product().min() > 0)
    return invalid(*this, "cannot pick from an empty axis");
  return withSizes(getTable().getType(), shape);
}

/// Unless nothing is `picked`, the `table` needs a row.
static void requireRow(ExprBuilder &b, Value table, Value picked) {
  Size rows = sizesOf(table)[1];
  b.requireAtMost(minOf(countOf(picked), 1), rows,
                  "it cannot index an axis of size " + rows.str() + " if that is empty");
}

void GatherOp::requireSizes(ExprBuilder &b) { requireRow(b, getTable(), *this); }

Tensor GatherOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result(getType());
  forEachPicked(shapeOf(getTable()), operands[1],
                [&](int64_t to, int64_t from) { result.setFrom(to, operands[0], from); });
  return result;
}

Value GatherOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Index row = b.readIndex(getIndices(), at[1], sizesOf(getTable())[1]);
  return b.read(getTable(), {at[0], row, at[2]});
}

Reads GatherOp::getReads(unsigned) { return Reads::Repeatedly; }

SliceAxes GatherOp::getSliceAxes(int64_t axis) {
  return axis == 1 ? Shape{wholeOperand, 0} : Axes{axis, wholeOperand};
}

Gradients GatherOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {b.createAs<ScatterOp>(dy.dtype(), sizesOf(getTable()), dy, getIndices(), Value())};
}

RankedTensorType ScatterOp::inferType() {
  if (!hasValidOperands(*this))
    return {};
  Sizes updates = sizesOf(getUpdates());
  RankedTensorType type =
      getTable() ? getTable().getType() : withSizes(getUpdates().getType(), sizesOf(getType()));
  Sizes shape = sizesOf(type);
  if (dtypeOf(type) != dtypeOf(getUpdates()) ||
      (dtypeOf(type) == DType::Bool && !getOverwrites()) || shape.size() != 3 ||
      (shape[1] == 0 && updates.product().min() > 0) ||
      updates != Sizes{shape[0], countOf(getIndices()), shape[2]})
    return invalid(*this, "cannot put {0} into {1}", formatType(getUpdates().getType()),
                   formatType(type));
  return type;
}

void ScatterOp::requireSizes(ExprBuilder &b) { requireRow(b, *this, getUpdates()); }

template <typename Op>
static void scatterWith(Tensor &table, const Tensor &updates, const Tensor &indices) {
  forEachPicked(table.shape(), indices, [&](int64_t from, int64_t to) {
    if (isFloat(table.dtype()))
      table.setReal(to, Op::onReals(table.real(to), updates.real(from)));
    else
      table.setWhole(to, Op::onIntegers(table.whole(to), updates.whole(from)));
  });
}

Tensor ScatterOp::evaluate(ArrayRef<Tensor> operands) {
  const Tensor &updates = operands[0], &indices = operands[1];
  ArrayRef<int64_t> shape = getType().getShape();
  Tensor table =
      getTable() ? operands[2].strided(shape, rowMajorStrides(shape)) : Tensor(getType());
  if (getOverwrites()) {
    forEachPicked(shape, indices,
                  [&](int64_t from, int64_t to) { table.setFrom(to, updates, from); });
    return table;
  }
  // By `ReduceKind`.
  constexpr std::array functions{scatterWith<AddOp>, scatterWith<MulOp>, scatterWith<MaxOp>,
                                 scatterWith<MinOp>};
  table = table.converted(isFloat(table.dtype()) ? DType::F64 : table.dtype());
  functions[llvm::to_underlying(getKind())](table, updates, indices);
  return table.converted(updates.dtype());
}

Gradients ScatterOp::buildGradients(ExprBuilder &b, Expr dy) {
  auto pick = [&](Expr x) { return b.create<GatherOp>(x, getIndices()); };
  auto scatter = [&](Expr updates, Expr table, ReduceKind kind) {
    return b.create<ScatterOp>(updates, getIndices(), table, kind);
  };
  auto where = [](Operand lhs, Operand rhs, Operand then) {
    return select(compare(Predicate::Eq, lhs, rhs), then, 0);
  };
  if (getKind() == ReduceKind::Sum && !getOverwrites())
    return getTable() ? Gradients{pick(dy), Expr(), dy} : Gradients{pick(dy)};

  Expr updates = b(getUpdates()), table = getTable() ? b(getTable()) : dy.filled(0);
  Gradients all;
  if (getOverwrites()) {
    Expr own = b.iota({1, updates.sizes()[1], 1});
    Expr last = scatter(own, b.constant(DType::I64, {1, dy.sizes()[1], 1}, -1), ReduceKind::Max);
    Expr stands = pick(last);
    all = {where(stands, own, pick(dy)), Expr(), where(last, -1, dy)};
  } else if (getKind() == ReduceKind::Product) {
    // The product of the other factors, without dividing by a zero.
    auto zerosOf = [](Expr x) { return compare(Predicate::Eq, x, 0).cast(x.dtype()); };
    Expr ownZeros = zerosOf(updates), oldZeros = zerosOf(table);
    Expr own = updates + ownZeros, old = table + oldZeros;
    Expr zeros = scatter(ownZeros, oldZeros, ReduceKind::Sum);
    Expr share = dy * scatter(own, old, ReduceKind::Product), picked = pick(zeros);
    Expr ofUpdates = where(picked, ownZeros, pick(share) / own);
    all = {ofUpdates, Expr(), where(zeros, oldZeros, share / old)};
  } else {
    Expr extreme = pick(b(getResult()));
    all = {where(updates, extreme, pick(dy)), Expr(), where(table, b(getResult()), dy)};
  }
  all.truncate(getNumOperands());
  return all;
}

RankedTensorType UpdateOp::inferType() {
  RankedTensorType type = getTable().getType();
  if (type.getRank() != 2 || rankOf(getPositions()) != 1 || dtypeOf(getPositions()) != DType::I64 ||
      getRows().getType() != withSizes(type, {countOf(getPositions()), sizesOf(type)[1]}))
    return invalid(*this, "cannot put {0} into {1} at {2}", formatType(getRows().getType()),
                   formatType(type), formatType(getPositions().getType()));
  return type;
}

Tensor UpdateOp::evaluate(ArrayRef<Tensor> operands) {
  ArrayRef<int64_t> shape = operands[0].shape();
  Tensor table = operands[0].strided(shape, rowMajorStrides(shape));
  for (int64_t j = 0; j < operands[2].size(); ++j)
    if (int64_t row = operands[2].integer(j); row >= 0 && row < shape[0])
      for (int64_t k = 0; k < shape[1]; ++k)
        table.setFrom(row * shape[1] + k, operands[1], j * shape[1] + k);
  return table;
}

} // namespace ingot
