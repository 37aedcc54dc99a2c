#include "ops/dialect/Ops.h"

namespace ingot {

static bool hasValidOperands(Operation *op) {
  Value data = op->getOperand(0), indices = op->getOperand(1);
  if (shapeOf(data).size() == 3 && shapeOf(indices).size() == 1 && dtypeOf(indices) == DType::I64)
    return true;
  invalid(op, "needs a tensor of three axes and a vector of i64, but has {0} and {1}",
          formatType(data.getType()), formatType(indices.getType()));
  return false;
}

/// Calls `visit(position in the picked rows, position in the table)` for every picked element.
static void forEachPicked(ArrayRef<int64_t> table, const Tensor &indices,
                          function_ref<void(int64_t, int64_t)> visit) {
  int64_t position = 0;
  for (int64_t i = 0; i < table[0]; ++i) {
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
  Shape shape(shapeOf(getTable()));
  if (std::exchange(shape[1], shapeOf(getIndices())[0]) == 0)
    return invalid(*this, "cannot pick from an empty axis");
  return getTable().getType().clone(shape);
}

Tensor GatherOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result(getType());
  forEachPicked(shapeOf(getTable()), operands[1],
                [&](int64_t to, int64_t from) { result.setFrom(to, operands[0], from); });
  return result;
}

Value GatherOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Index row = b.readIndex(getIndices(), at[1], shapeOf(getTable())[1]);
  return b.read(getTable(), {at[0], row, at[2]});
}

Reads GatherOp::getReads(unsigned) { return Reads::Repeatedly; }

SliceAxes GatherOp::getSliceAxes(int64_t axis) {
  return axis == 1 ? Shape{wholeOperand, 0} : Axes{axis, wholeOperand};
}

Gradients GatherOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {b.createAs<ScatterAddOp>(dy.dtype(), shapeOf(getTable()), dy, getIndices())};
}

RankedTensorType ScatterAddOp::inferType() {
  if (!hasValidOperands(*this))
    return {};
  ArrayRef<int64_t> updates = shapeOf(getUpdates()), shape = getType().getShape();
  if (!isFloat(dtypeOf(getUpdates())) || shape.size() != 3 || shape[1] == 0 ||
      updates != ArrayRef{shape[0], shapeOf(getIndices())[0], shape[2]})
    return invalid(*this, "cannot add {0} into {1}", formatType(getUpdates().getType()),
                   formatShape(shape));
  return getUpdates().getType().clone(shape);
}

Tensor ScatterAddOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> totals(getType().getNumElements());
  forEachPicked(getType().getShape(), operands[1],
                [&](int64_t from, int64_t to) { totals[to] += operands[0].real(from); });
  return Tensor::fromReals(getType(), totals);
}

Gradients ScatterAddOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {b.create<GatherOp>(dy, getIndices())};
}

} // namespace ingot
