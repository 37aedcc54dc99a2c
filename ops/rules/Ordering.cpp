#include "ops/dialect/Ops.h"

#include <cmath>

namespace ingot {

//===--- argsort ---===//

RankedTensorType ArgsortOp::inferType() {
  Sizes shape = sizesOf(getKeys());
  if (shape.size() != 2)
    return invalid(*this, "needs a matrix, but has {0}", shape.str());
  if (getCount() > static_cast<uint64_t>(shape[1].max()))
    return invalid(*this, "cannot take {0} of {1} positions", getCountAttr().getInt(), shape[1]);
  shape[1] = getCount() ? getCountAttr().getInt() : shape[1];
  return makeTensorType(shape, toType(DType::I64, getContext()));
}

void ArgsortOp::requireSizes(ExprBuilder &b) {
  Size count = sizesOf(*this)[1], length = sizesOf(getKeys())[1];
  b.requireAtMost(count, length, "it needs " + length.str() + " to be at least " + count.str());
}

Tensor ArgsortOp::evaluate(ArrayRef<Tensor> operands) {
  const Tensor &keys = operands[0];
  auto isLess = [&](int64_t i, int64_t j) {
    if (!isFloat(keys.dtype()))
      return keys.whole(i) < keys.whole(j);
    return keys.real(i) < keys.real(j) || (std::isnan(keys.real(j)) && !std::isnan(keys.real(i)));
  };
  Tensor result(getType());
  bool descending = getDescending();
  int64_t length = keys.shape()[1], count = result.shape()[1];
  for (int64_t start = 0; start < keys.size(); start += length) {
    Integers order = sequence(start, start + length);
    llvm::stable_sort(
        order, [&](int64_t i, int64_t j) { return descending ? isLess(j, i) : isLess(i, j); });
    for (int64_t i = 0; i < count; ++i)
      result.setInteger(start / length * count + i, order[i] - start);
  }
  return result;
}

SliceAxes ArgsortOp::getSliceAxes(int64_t axis) { return axis == 0 ? Axes{0} : SliceAxes(); }

Gradients ArgsortOp::buildGradients(ExprBuilder &, Expr) { return {}; }

//===--- find ---===//

RankedTensorType FindOp::inferType() {
  if (dtypeOf(getFlags()) != DType::Bool || rankOf(getFlags()) != 1 || rankOf(*this) != 1)
    return invalid(*this, "needs a vector of booleans, and gives a vector, but has {0}",
                   formatType(getFlags().getType()));
  return makeTensorType(sizesOf(*this), toType(DType::I64, getContext()));
}

Tensor FindOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result(getType());
  for (int64_t i = 0, found = 0; i < operands[0].size() && found < result.size(); ++i)
    if (operands[0].integer(i) != 0)
      result.setInteger(found++, i);
  return result;
}

Gradients FindOp::buildGradients(ExprBuilder &, Expr) { return {}; }

//===--- nms ---===//

RankedTensorType NmsOp::inferType() {
  Sizes shape = sizesOf(getCandidates());
  DType type = dtypeOf(getCorners());
  if (shape.size() != 2 || sizesOf(getCorners()) != Sizes{shape[0], 4, shape[1]} ||
      sizesOf(getClasses()) != shape || !isFloat(type) || dtypeOf(getClasses()) != type ||
      dtypeOf(getCandidates()) != DType::Bool)
    return invalid(*this, "cannot relate corners {0}, classes {1} and candidates {2}",
                   formatType(getCorners().getType()), formatType(getClasses().getType()),
                   formatType(getCandidates().getType()));
  Type threshold = makeTensorType({}, toType(DType::F64, getContext())),
       most = makeTensorType({}, toType(DType::I64, getContext()));
  if (!getSettings().empty() && getSettings().getTypes() != mlir::TypeRange{threshold, most})
    return invalid(*this, "needs one f64 and one i64 as its settings");
  return getCandidates().getType();
}

Tensor NmsOp::evaluate(ArrayRef<Tensor> operands) {
  const Tensor &corners = operands[0], &classes = operands[1];
  int64_t count = classes.shape()[1];
  bool hasSettings = !getSettings().empty();
  double threshold = hasSettings ? operands[3].real(0) : getThreshold().convertToDouble();
  Tensor kept = operands[2].converted(DType::U8).converted(DType::Bool);
  for (int64_t batch = 0; batch < classes.shape()[0]; ++batch) {
    auto shared = [&](int64_t i, int64_t j) {
      double area = 1;
      for (int64_t axis : {0, 1}) {
        int64_t low = (4 * batch + axis) * count, high = low + 2 * count;
        area *= std::max(std::min(corners.real(high + i), corners.real(high + j)) -
                             std::max(corners.real(low + i), corners.real(low + j)),
                         0.0);
      }
      return area;
    };
    int64_t wanted = hasSettings ? operands[4].integer(0) : count;
    for (int64_t i = 0, start = batch * count; i < count; ++i) {
      kept.setInteger(start + i, kept.integer(start + i) && wanted > 0);
      wanted -= kept.integer(start + i);
      for (int64_t j = i + 1; kept.integer(start + i) && j < count; ++j) {
        if (classes.real(start + i) != classes.real(start + j))
          continue;
        double overlap = shared(i, j) / (shared(i, i) + shared(j, j) - shared(i, j));
        if (overlap > threshold || (overlap == threshold && getInclusive()))
          kept.setInteger(start + j, 0);
      }
    }
  }
  return kept;
}

SliceAxes NmsOp::getSliceAxes(int64_t axis) {
  return axis == 0 && getSettings().empty() ? Axes{0, 0, 0} : SliceAxes();
}

Gradients NmsOp::buildGradients(ExprBuilder &, Expr) { return {}; }

} // namespace ingot
