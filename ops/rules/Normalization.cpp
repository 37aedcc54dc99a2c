#include "ops/dialect/Ops.h"

namespace ingot {

static RankedTensorType inferOverAxes(Operation *op, ArrayRef<int64_t> axes) {
  RankedTensorType type = inferUniformType(op, /*takesIntegers=*/false);
  if (type && !areValidAxes(axes, type.getRank()))
    return invalid(op, "needs distinct, ascending axes of {0}, but has {1}", sizesOf(type).str(),
                   formatShape(axes));
  return type;
}

//===--- softmax ---===//

RankedTensorType SoftmaxOp::inferType() { return inferOverAxes(*this, getAxes()); }

Expr SoftmaxOp::decompose(ExprBuilder &b) {
  if (countOf(*this) == 0)
    return b(getInput());
  Expr x = b(getInput()).widened();
  Expr shifted = x - x.reduce(ReduceKind::Max, getAxes());
  Expr powers = apply<ExpOp>(shifted), total = powers.sum(getAxes());
  Expr y = getLogarithm() ? shifted - apply<LogOp>(total) : powers / total;
  return y.cast(dtypeOf(getType()));
}

Gradients SoftmaxOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr y = b(getResult());
  if (getLogarithm()) {
    Expr total = dy.sum(getAxes());
    return {dy - apply<ExpOp>(y) * total};
  }
  return {y * (dy - (dy * y).sum(getAxes()))};
}

//===--- row_softmax ---===//

RankedTensorType RowSoftmaxOp::inferType() {
  return inferOverAxes(*this, getInput().getType().getRank() - 1);
}

Tensor RowSoftmaxOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> values = operands[0].reals();
  for (size_t start = 0, length = shapeOf(*this).back(); start < values.size(); start += length) {
    auto row = llvm::MutableArrayRef(values).slice(start, length);
    double largest = *llvm::max_element(row), total = 0;
    for (double &value : row)
      total += value = std::exp(value - largest);
    for (double &value : row)
      value /= total;
  }
  return Tensor::fromSums(getType(), values);
}

Value RowSoftmaxOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  DType type = dtypeOf(getType());
  auto readAt = [&](ArrayRef<Index> column) {
    Indices source(at);
    source.back() = column[0];
    return b.read(getInput(), source);
  };
  Size length = sizesOf(*this).back();
  auto power = [&](ArrayRef<Index> column) {
    Value largest = b.reduce(ReduceKind::Max, type, length, readAt);
    return ExpOp::onScalars(b, type, SubOp::onScalars(b, type, readAt(column), largest));
  };
  Value own = power(at.back());
  return DivOp::onScalars(b, type, own, b.reduce(ReduceKind::Sum, type, length, power));
}

Reads RowSoftmaxOp::getReads(unsigned) { return Reads::Repeatedly; }

//===--- standardize ---===//

RankedTensorType StandardizeOp::inferType() { return inferOverAxes(*this, getAxes()); }

static Expr centre(StandardizeOp op, Expr x) {
  return op.getUncentred() ? x : x - x.mean(op.getAxes());
}

static Expr inverseDeviation(StandardizeOp op, Expr x) {
  Expr centred = centre(op, x), variance = (centred * centred).mean(op.getAxes());
  return 1 / apply<SqrtOp>(variance + op.getEpsilon().convertToDouble());
}

Expr StandardizeOp::decompose(ExprBuilder &b) {
  Expr x = b(getInput()).widened();
  Expr scale = inverseDeviation(*this, x);
  return (centre(*this, x) * scale).cast(dtypeOf(getType()));
}

Gradients StandardizeOp::buildGradients(ExprBuilder &b, Expr dy) {
  // The deviation merges with the forward pass's when common subexpressions go.
  Expr scale = inverseDeviation(*this, b(getInput()).widened());
  Expr y = b(getResult()).widened(), wide = dy.widened();
  Expr centred = centre(*this, wide), slope = (wide * y).mean(getAxes());
  return {((centred - y * slope) * scale).cast(dy.dtype())};
}

//===--- batch_norm ---===//

RankedTensorType BatchNormOp::inferType() {
  RankedTensorType type = getInput().getType();
  if (getAxis() >= type.getShape().size() || !isFloat(dtypeOf(type)))
    return invalid(*this, "needs floats with an axis {0}, but has {1}", getAxis(),
                   formatType(type));
  Type perChannel = withSizes(type, sizesOf(type)[getAxis()]);
  for (Value operand : getOperands().drop_front())
    if (operand.getType() != perChannel)
      return invalid(*this, "needs parameters of {0}, but has {1}", formatType(perChannel),
                     formatType(operand.getType()));
  return type;
}

static Expr perChannel(BatchNormOp op, Expr vector) {
  return vector.alongAxis(op.getAxisAttr().getInt(), op.getType().getRank());
}

Expr BatchNormOp::decompose(ExprBuilder &b) {
  Expr centred = b(getInput()) - perChannel(*this, b(getMean()));
  Expr scaled = centred * perChannel(*this, b(getScale()));
  return scaled + perChannel(*this, b(getOffset()));
}

Gradients BatchNormOp::buildGradients(ExprBuilder &b, Expr dy) {
  Axes others = sequence(0, dy.rank());
  others.erase(others.begin() + getAxis());
  auto total = [&](Expr x) { return x.sum(others).reshape(sizesOf(getMean())); };
  Expr offsetGradient = total(dy);
  return {dy * perChannel(*this, b(getScale())), -(offsetGradient * b(getScale())),
          total(dy * (b(getInput()) - perChannel(*this, b(getMean())))), offsetGradient};
}

} // namespace ingot
