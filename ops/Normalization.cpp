#include "ops/Ops.h"

namespace ingot {

static RankedTensorType inferOverAxes(Operation *op, ArrayRef<int64_t> axes) {
  RankedTensorType type = inferUniformType(op, /*takesIntegers=*/false);
  if (type && !areValidAxes(axes, type.getRank()))
    return invalid(op, "needs distinct, ascending axes of {0}, but has {1}",
                   formatShape(type.getShape()), formatShape(axes));
  return type;
}

//===--- softmax ---===//

RankedTensorType SoftmaxOp::inferType() { return inferOverAxes(*this, getAxes()); }

Expr SoftmaxOp::decompose(ExprBuilder &b) {
  if (getType().getNumElements() == 0)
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

//===--- standardize ---===//

RankedTensorType StandardizeOp::inferType() { return inferOverAxes(*this, getAxes()); }

static Expr inverseDeviation(StandardizeOp op, Expr x) {
  return 1 / apply<SqrtOp>(x.variance(op.getAxes()) + op.getEpsilon().convertToDouble());
}

Expr StandardizeOp::decompose(ExprBuilder &b) {
  Expr x = b(getInput()).widened();
  Expr scale = inverseDeviation(*this, x);
  return ((x - x.mean(getAxes())) * scale).cast(dtypeOf(getType()));
}

Gradients StandardizeOp::buildGradients(ExprBuilder &b, Expr dy) {
  // The deviation merges with the forward pass's when common subexpressions go.
  Expr scale = inverseDeviation(*this, b(getInput()).widened());
  Expr y = b(getResult()).widened(), wide = dy.widened();
  Expr shift = wide.mean(getAxes()), slope = (wide * y).mean(getAxes());
  Expr centred = wide - shift;
  return {((centred - y * slope) * scale).cast(dy.dtype())};
}

//===--- batch_norm ---===//

RankedTensorType BatchNormOp::inferType() {
  RankedTensorType type = getInput().getType();
  if (getAxis() >= type.getShape().size() || !isFloat(dtypeOf(type)))
    return invalid(*this, "needs floats with an axis {0}, but has {1}", getAxis(),
                   formatType(type));
  Type perChannel = type.clone(type.getShape()[getAxis()]);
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
  Shape others = sequence(0, dy.rank());
  others.erase(others.begin() + getAxis());
  auto total = [&](Expr x) { return x.sum(others).reshape(shapeOf(getMean())); };
  Expr offsetGradient = total(dy);
  return {dy * perChannel(*this, b(getScale())), -(offsetGradient * b(getScale())),
          total(dy * (b(getInput()) - perChannel(*this, b(getMean())))), offsetGradient};
}

} // namespace ingot
