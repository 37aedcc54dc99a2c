#include "ops/dialect/Ops.h"

namespace ingot {

/// `a * b`, or some number above `maxElements` if the product is.
static int64_t boundedProduct(int64_t a, int64_t b) {
  return llvm::MulOverflow(a, b, a) ? 2 * maxElements : std::min(a, 2 * maxElements);
}

//===--- reshape ---===//

RankedTensorType ReshapeOp::inferType() {
  if (getType().getNumElements() != getInput().getType().getNumElements())
    return invalid(*this, "cannot turn {0} into {1}: the numbers of elements differ",
                   formatShape(shapeOf(getInput())), formatShape(getType().getShape()));
  return getInput().getType().clone(getType().getShape());
}

Tensor ReshapeOp::evaluate(ArrayRef<Tensor> operands) {
  return operands[0].reshaped(getType().getShape());
}

Value ReshapeOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return b.read(getInput(), reshapeIndex(at, getType().getShape(), shapeOf(getInput())));
}

Reads ReshapeOp::getReads(unsigned) { return Reads::SamePosition; }

Gradients ReshapeOp::buildGradients(ExprBuilder &, Expr dy) {
  return {dy.reshape(shapeOf(getInput()))};
}

//===--- transpose ---===//

RankedTensorType TransposeOp::inferType() {
  Axes axes = sequence(0, getInput().getType().getRank());
  if (!std::ranges::is_permutation(getOrder(), axes))
    return invalid(*this, "needs each axis of {0} once, but has {1}",
                   formatShape(shapeOf(getInput())), formatShape(getOrder()));
  return getInput().getType().clone(permute(shapeOf(getInput()), getOrder()));
}

Tensor TransposeOp::evaluate(ArrayRef<Tensor> operands) {
  Integers strides = permute(rowMajorStrides(shapeOf(getInput())), getOrder());
  return operands[0].strided(getType().getShape(), strides);
}

Value TransposeOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return b.read(getInput(), permute(at, invert(getOrder())));
}

Reads TransposeOp::getReads(unsigned) { return Reads::AtMostOnce; }

SliceAxes TransposeOp::getSliceAxes(int64_t axis) { return Axes{getOrder()[axis]}; }

Gradients TransposeOp::buildGradients(ExprBuilder &, Expr dy) {
  return {dy.transpose(invert(getOrder()))};
}

//===--- broadcast ---===//

RankedTensorType BroadcastOp::inferType() {
  ArrayRef<int64_t> from = shapeOf(getInput()), to = getType().getShape();
  if (!std::ranges::equal(from, to, [](int64_t a, int64_t b) { return a == b || a == 1; }))
    return invalid(*this, "cannot stretch {0} to {1}", formatShape(from), formatShape(to));
  return getInput().getType().clone(to);
}

static Axes getStretchedAxes(BroadcastOp op) {
  Axes axes = sequence(0, op.getType().getRank());
  llvm::erase_if(axes, [&](int64_t i) { return shapeOf(op.getInput())[i] == shapeOf(op)[i]; });
  return axes;
}

Tensor BroadcastOp::evaluate(ArrayRef<Tensor> operands) {
  Integers strides = rowMajorStrides(shapeOf(getInput()));
  for (int64_t axis : getStretchedAxes(*this))
    strides[axis] = 0;
  return operands[0].strided(getType().getShape(), strides);
}

Value BroadcastOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Indices source(at);
  for (int64_t axis : getStretchedAxes(*this))
    source[axis] = 0;
  return b.read(getInput(), source);
}

Reads BroadcastOp::getReads(unsigned) { return Reads::Repeatedly; }

SliceAxes BroadcastOp::getSliceAxes(int64_t axis) {
  return Axes{llvm::is_contained(getStretchedAxes(*this), axis) ? wholeOperand : axis};
}

Gradients BroadcastOp::buildGradients(ExprBuilder &, Expr dy) {
  return {dy.sum(getStretchedAxes(*this))};
}

//===--- slice ---===//

RankedTensorType SliceOp::inferType() {
  ArrayRef<int64_t> shape = shapeOf(getInput());
  if (!areValidSizes(getStarts(), shape.size(), 0) || !areValidSizes(getSizes(), shape.size(), 0) ||
      !areValidSizes(getSteps(), shape.size(), -maxElements) || llvm::is_contained(getSteps(), 0))
    return invalid(*this, "needs a start, a size and a non-zero step for each axis of {0}",
                   formatShape(shape));
  for (auto [extent, start, size, step] : llvm::zip(shape, getStarts(), getSizes(), getSteps())) {
    int64_t span = boundedProduct(size - 1, std::abs(step));
    if (size > 0 && (start >= extent || span > (step > 0 ? extent - 1 - start : start)))
      return invalid(*this, "of {0} elements from {1} reaches outside an axis of size {2}", size,
                     start, extent);
  }
  return getInput().getType().clone(getSizes());
}

Tensor SliceOp::evaluate(ArrayRef<Tensor> operands) {
  Integers strides = rowMajorStrides(shapeOf(getInput()));
  int64_t offset = 0;
  for (auto [stride, start, size, step] : llvm::zip(strides, getStarts(), getSizes(), getSteps())) {
    offset += start * stride;
    // The step of an axis with one element is never taken, and may be any number.
    stride = size > 1 ? stride * step : 0;
  }
  return operands[0].strided(getSizes(), strides, offset);
}

Value SliceOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Indices source;
  for (auto [index, start, step] : llvm::zip(at, getStarts(), getSteps()))
    source.push_back(index * step + start);
  return b.read(getInput(), source);
}

Reads SliceOp::getReads(unsigned) { return Reads::AtMostOnce; }

SliceAxes SliceOp::getSliceAxes(int64_t axis) {
  bool isWhole = getSizes()[axis] == shapeOf(getInput())[axis] && getSteps()[axis] == 1;
  return isWhole ? SliceAxes({axis}) : std::nullopt;
}

Gradients SliceOp::buildGradients(ExprBuilder &b, Expr dy) {
  if (dy.size() == 0)
    return {};
  Integers before, after, between;
  for (int64_t axis = 0; axis < dy.rank(); ++axis) {
    int64_t size = getSizes()[axis], step = getSteps()[axis];
    int64_t first = getStarts()[axis], last = first + (size - 1) * step;
    if (step < 0)
      dy = dy.sliceAxis(axis, size - 1, size, -1);
    before.push_back(std::min(first, last));
    after.push_back(shapeOf(getInput())[axis] - 1 - std::max(first, last));
    between.push_back(std::abs(step) - 1);
  }
  return {b.create<PadOp>(dy, before, after, between, llvm::APFloat(0.0))};
}

void SliceOp::permuteAxes(ArrayRef<int64_t> order) {
  setStarts(permute(getStarts(), order));
  setSizes(permute(getSizes(), order));
  setSteps(permute(getSteps(), order));
}

std::optional<int64_t> SliceOp::getContiguousOffset() {
  if (getType().getNumElements() == 0)
    return 0;
  int64_t offset = 0;
  for (auto [from, to, start, size, step] :
       llvm::zip(rowMajorStrides(shapeOf(getInput())), rowMajorStrides(getSizes()), getStarts(),
                 getSizes(), getSteps())) {
    if (size > 1 && from * step != to)
      return std::nullopt;
    offset += start * from;
  }
  return offset;
}

//===--- pad ---===//

RankedTensorType PadOp::inferType() {
  Shape shape(shapeOf(getInput()));
  for (ArrayRef<int64_t> widths : {getBefore(), getAfter(), getBetween()})
    if (!areValidSizes(widths, shape.size(), 0))
      return invalid(*this, "needs a width of 0 or more for each axis of {0}, but has {1}",
                     formatShape(shape), formatShape(widths));
  for (auto [size, before, after, between] :
       llvm::zip(shape, getBefore(), getAfter(), getBetween()))
    size += before + after + boundedProduct(std::max<int64_t>(size - 1, 0), between);
  return getInput().getType().clone(shape);
}

Tensor PadOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor fill(operands[0].dtype(), {});
  fill.setReal(0, getFill().convertToDouble());
  ArrayRef<int64_t> shape = getType().getShape();
  Tensor result = fill.strided(shape, Shape(shape.size(), 0));

  Integers strides = rowMajorStrides(shape);
  int64_t offset = 0;
  for (auto [stride, before, between] : llvm::zip(strides, getBefore(), getBetween())) {
    offset += before * stride;
    stride *= between + 1;
  }
  ArrayRef<int64_t> inner = operands[0].shape();
  result.assign(inner, {strides, offset}, operands[0], {rowMajorStrides(inner)});
  return result;
}

Value PadOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Indices source;
  SmallVector<Bound> bounds;
  for (auto [index, size, before, after, between] :
       llvm::zip(at, shapeOf(getInput()), getBefore(), getAfter(), getBetween())) {
    source.push_back((index - before) / (between + 1));
    if (before != 0 || after != 0)
      bounds.push_back({source.back(), size});
    bounds.push_back({(index - before) % (between + 1), 1});
  }
  Value fill = b.real(dtypeOf(getType()), getFill().convertToDouble());
  return b.guard(bounds, [&] { return b.read(getInput(), source); }, fill);
}

Reads PadOp::getReads(unsigned) { return Reads::AtMostOnce; }

SliceAxes PadOp::getSliceAxes(int64_t axis) {
  return shapeOf(*this)[axis] == shapeOf(getInput())[axis] ? SliceAxes({axis}) : std::nullopt;
}

Gradients PadOp::buildGradients(ExprBuilder &, Expr dy) {
  Integers steps = llvm::map_to_vector<4>(getBetween(), [](int64_t gap) { return gap + 1; });
  return {dy.slice(getBefore(), shapeOf(getInput()), steps)};
}

void PadOp::permuteAxes(ArrayRef<int64_t> order) {
  setBefore(permute(getBefore(), order));
  setAfter(permute(getAfter(), order));
  setBetween(permute(getBetween(), order));
}

//===--- concat ---===//

RankedTensorType ConcatOp::inferType() {
  if (getInputs().empty())
    return invalid(*this, "needs an input");
  auto first = cast<RankedTensorType>(getInputs()[0].getType());
  uint64_t axis = getAxis();
  if (axis >= first.getShape().size())
    return invalid(*this, "has no axis {0} in {1}", axis, formatShape(first.getShape()));
  Shape shape(first.getShape());
  int64_t total = 0;
  for (Value input : getInputs()) {
    if (shapeOf(input).size() == shape.size())
      shape[axis] = shapeOf(input)[axis];
    if (input.getType() != first.clone(shape))
      return invalid(*this, "cannot join {0} and {1} along axis {2}", formatType(first),
                     formatType(input.getType()), axis);
    total = std::min(total + shape[axis], 2 * maxElements);
  }
  shape[axis] = total;
  return first.clone(shape);
}

Tensor ConcatOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result = Tensor::uninitialized(operands[0].dtype(), getType().getShape());
  Integers strides = rowMajorStrides(result.shape());
  int64_t offset = 0;
  for (const Tensor &part : operands) {
    result.assign(part.shape(), {strides, offset}, part, {rowMajorStrides(part.shape())});
    offset += part.shape()[getAxis()] * strides[getAxis()];
  }
  return result;
}

Value ConcatOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Value element = b.real(dtypeOf(getType()), 0);
  Indices source(at);
  Index &position = source[getAxis()];
  for (Value part : getInputs()) {
    int64_t size = shapeOf(part)[getAxis()];
    element = b.guard(Bound{position, size}, [&] { return b.read(part, source); }, element);
    position = position - size;
  }
  return element;
}

Reads ConcatOp::getReads(unsigned) { return Reads::AtMostOnce; }

SliceAxes ConcatOp::getSliceAxes(int64_t axis) {
  return axis == getAxisAttr().getInt() ? SliceAxes() : Axes(getNumOperands(), axis);
}

Gradients ConcatOp::buildGradients(ExprBuilder &, Expr dy) {
  Gradients parts;
  int64_t axis = getAxisAttr().getInt(), start = 0;
  for (Value part : getInputs()) {
    parts.push_back(dy.sliceAxis(axis, start, shapeOf(part)[axis]));
    start += shapeOf(part)[axis];
  }
  return parts;
}

void ConcatOp::permuteAxes(ArrayRef<int64_t> order) { setAxis(invert(order)[getAxis()]); }

bool ConcatOp::isContiguous() { return product(getType().getShape().take_front(getAxis())) == 1; }

//===--- windows ---===//

RankedTensorType WindowsOp::inferType() {
  Shape shape(shapeOf(getInput()));
  if (!areValidSizes(getSizes(), shape.size(), 1) || !areValidSizes(getStrides(), shape.size(), 1))
    return invalid(*this, "needs a positive size and stride for each axis of {0}",
                   formatShape(shape));
  for (auto [extent, size, stride] : llvm::zip(shape, getSizes(), getStrides())) {
    if (size > std::max<int64_t>(extent, 1))
      return invalid(*this, "of size {0} do not fit an axis of size {1}", size, extent);
    extent = llvm::divideFloorSigned(extent - size, stride) + 1;
  }
  llvm::append_range(shape, getSizes());
  return getInput().getType().clone(shape);
}

Tensor WindowsOp::evaluate(ArrayRef<Tensor> operands) {
  Integers within = rowMajorStrides(shapeOf(getInput())), strides;
  for (auto [stride, step] : llvm::zip(within, getStrides()))
    strides.push_back(stride * step);
  strides.append(within);
  return operands[0].strided(getType().getShape(), strides);
}

Value WindowsOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Indices source;
  for (auto [window, tap, stride] : llvm::zip(at, at.take_back(at.size() / 2), getStrides()))
    source.push_back(window * stride + tap);
  return b.read(getInput(), source);
}

Reads WindowsOp::getReads(unsigned) {
  bool apart = std::ranges::equal(getSizes(), getStrides(), std::less_equal<>());
  return apart ? Reads::AtMostOnce : Reads::Repeatedly;
}

SliceAxes WindowsOp::getSliceAxes(int64_t axis) {
  bool isUntouched =
      axis < std::ssize(getSizes()) && getSizes()[axis] == 1 && getStrides()[axis] == 1;
  return isUntouched ? SliceAxes({axis}) : std::nullopt;
}

Gradients WindowsOp::buildGradients(ExprBuilder &b, Expr dy) {
  return {b.createAs<OverlapAddOp>(dy.dtype(), shapeOf(getInput()), dy, getStrides())};
}

} // namespace ingot
