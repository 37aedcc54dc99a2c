#include "ops/dialect/Ops.h"

namespace ingot {

/// Whether `sizes` has `count` entries, none of which is sure to be negative or may be too large.
static bool areValidWidths(const Sizes &sizes, size_t count) {
  return areValidSizes(sizes.max(), count, 0);
}

//===--- reshape ---===//

Value skipReshapes(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getInput();
  return value;
}

RankedTensorType ReshapeOp::inferType() {
  if (countOf(*this) != countOf(getInput()))
    return invalid(*this, "cannot turn {0} into {1}: the numbers of elements differ",
                   sizesOf(getInput()).str(), sizesOf(*this).str());
  return withSizes(getInput().getType(), sizesOf(*this));
}

Tensor ReshapeOp::evaluate(ArrayRef<Tensor> operands) {
  return operands[0].reshaped(getType().getShape());
}

Value ReshapeOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  return b.read(getInput(), reshapeIndex(at, sizesOf(*this), sizesOf(getInput())));
}

Reads ReshapeOp::getReads(unsigned) { return Reads::SamePosition; }

Gradients ReshapeOp::buildGradients(ExprBuilder &, Expr dy) {
  return {dy.reshape(sizesOf(getInput()))};
}

//===--- transpose ---===//

RankedTensorType TransposeOp::inferType() {
  Axes axes = sequence(0, getInput().getType().getRank());
  if (!std::ranges::is_permutation(getOrder(), axes))
    return invalid(*this, "needs each axis of {0} once, but has {1}", sizesOf(getInput()).str(),
                   formatShape(getOrder()));
  return withSizes(getInput().getType(), permute(sizesOf(getInput()), getOrder()));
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
  Sizes from = sizesOf(getInput()), to = sizesOf(*this);
  if (!std::ranges::equal(from, to, [](const Size &a, const Size &b) { return a == b || a == 1; }))
    return invalid(*this, "cannot stretch {0} to {1}", from.str(), to.str());
  return withSizes(getInput().getType(), to);
}

static Axes getStretchedAxes(BroadcastOp op) {
  Axes axes = sequence(0, op.getType().getRank());
  Sizes from = sizesOf(op.getInput()), to = sizesOf(op);
  llvm::erase_if(axes, [&](int64_t i) { return from[i] == to[i]; });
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

/// How far a slice stays inside an axis of `extent`, at its nearer end and at its farther one. A
/// slice that is not empty needs both to be 0 or more.
static std::array<Size, 2> measureMargins(const Size &extent, const Size &start, const Size &size,
                                          int64_t step) {
  Size last = start + (size - 1) * step;
  return {step > 0 ? start : last, extent - 1 - (step > 0 ? last : start)};
}

RankedTensorType SliceOp::inferType() {
  Sizes shape = sizesOf(getInput());
  if (!areValidWidths(getStarts(), shape.size()) || !areValidWidths(getSizes(), shape.size()) ||
      !areValidSizes(getSteps(), shape.size(), -maxElements) || llvm::is_contained(getSteps(), 0))
    return invalid(*this, "needs a start, a size and a non-zero step for each axis of {0}",
                   shape.str());
  for (auto [extent, start, size, step] : llvm::zip(shape, getStarts(), getSizes(), getSteps()))
    for (const Size &margin : measureMargins(extent, start, size, step))
      if (size.min() > 0 && margin.max() < 0)
        return invalid(*this, "of {0} elements from {1} reaches outside an axis of size {2}", size,
                       start, extent);
  return withSizes(getInput().getType(), getSizes());
}

void SliceOp::requireSizes(ExprBuilder &b) {
  for (auto [extent, start, size, step] :
       llvm::zip(sizesOf(getInput()), getStarts(), getSizes(), getSteps()))
    for (const Size &margin : measureMargins(extent, start, size, step))
      if (margin.min() < 0)
        b.requireAtMost(
            0, size.min() > 0 ? margin : maxOf(margin, -size),
            llvm::formatv("{0} elements from {1} on must lie within an axis of size {2}", size,
                          start, extent));
}

Tensor SliceOp::evaluate(ArrayRef<Tensor> operands) {
  Integers strides = rowMajorStrides(shapeOf(getInput()));
  ArrayRef<int64_t> sizes = shapeOf(*this);
  int64_t offset = 0;
  for (auto [stride, start, size, step] :
       llvm::zip(strides, getStarts().shape(), sizes, getSteps())) {
    offset += start * stride;
    // The step of an axis with one element is never taken, and may be any number.
    stride = size > 1 ? stride * step : 0;
  }
  return operands[0].strided(sizes, strides, offset);
}

Value SliceOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Indices source;
  for (auto [index, start, step] : llvm::zip(at, getStarts(), getSteps()))
    source.push_back(index * step + start);
  return b.read(getInput(), source);
}

Reads SliceOp::getReads(unsigned) { return Reads::AtMostOnce; }

SliceAxes SliceOp::getSliceAxes(int64_t axis) {
  bool isWhole = getSizes()[axis] == sizesOf(getInput())[axis] && getSteps()[axis] == 1;
  return isWhole ? SliceAxes({axis}) : std::nullopt;
}

Gradients SliceOp::buildGradients(ExprBuilder &b, Expr dy) {
  if (dy.count() == 0)
    return {};
  Sizes before, after;
  Integers between;
  for (int64_t axis = 0; axis < dy.rank(); ++axis) {
    Size extent = sizesOf(getInput())[axis], size = getSizes()[axis];
    int64_t step = getSteps()[axis];
    if (step < 0)
      dy = dy.sliceAxis(axis, size - 1, size, -1);
    // A slice may start anywhere in a run in which it is empty.
    Size first = measureMargins(extent, getStarts()[axis], size, step)[0];
    before.push_back(size.min() > 0 ? first : clamp(first, 0, extent));
    between.push_back(std::abs(step) - 1);
    after.push_back(extent - before.back() - size - maxOf(size - 1, 0) * between.back());
  }
  return {b.create<PadOp>(dy, before, after, between, llvm::APFloat(0.0))};
}

void SliceOp::permuteAxes(ArrayRef<int64_t> order) {
  setStarts(permute(getStarts(), order));
  setSizes(permute(getSizes(), order));
  setSteps(permute(getSteps(), order));
}

std::optional<int64_t> SliceOp::getContiguousOffset() {
  if (usesVaryingSizes(*this))
    return std::nullopt;
  ArrayRef<int64_t> sizes = shapeOf(*this);
  if (product(sizes) == 0)
    return 0;
  int64_t offset = 0;
  for (auto [from, to, start, size, step] :
       llvm::zip(rowMajorStrides(shapeOf(getInput())), rowMajorStrides(sizes), getStarts().shape(),
                 sizes, getSteps())) {
    if (size > 1 && from * step != to)
      return std::nullopt;
    offset += start * from;
  }
  return offset;
}

//===--- pad ---===//

RankedTensorType PadOp::inferType() {
  Sizes shape = sizesOf(getInput());
  for (const Sizes &widths : {getBefore(), getAfter(), Sizes(getBetween())})
    if (!areValidWidths(widths, shape.size()))
      return invalid(*this, "needs a width of 0 or more for each axis of {0}, but has {1}",
                     shape.str(), widths.str());
  for (auto [size, before, after, between] :
       llvm::zip(shape, getBefore(), getAfter(), getBetween()))
    size += before + after + maxOf(size - 1, 0) * between;
  return withSizes(getInput().getType(), shape);
}

void PadOp::requireSizes(ExprBuilder &b) {
  for (const Size &width : Sizes::join({getBefore(), getAfter()}))
    b.requireAtMost(0, width, "the padding " + width.str() + " may not be negative");
}

Tensor PadOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor fill(operands[0].dtype(), {});
  fill.setReal(0, getFill().convertToDouble());
  ArrayRef<int64_t> shape = getType().getShape();
  Tensor result = fill.strided(shape, Shape(shape.size(), 0));

  Integers strides = rowMajorStrides(shape);
  int64_t offset = 0;
  for (auto [stride, before, between] : llvm::zip(strides, getBefore().shape(), getBetween())) {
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
       llvm::zip(at, sizesOf(getInput()), getBefore(), getAfter(), getBetween())) {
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
  return sizesOf(*this)[axis] == sizesOf(getInput())[axis] ? SliceAxes({axis}) : std::nullopt;
}

Gradients PadOp::buildGradients(ExprBuilder &, Expr dy) {
  Integers steps = llvm::map_to_vector<4>(getBetween(), [](int64_t gap) { return gap + 1; });
  return {dy.slice(getBefore(), sizesOf(getInput()), steps)};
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
  Type first = getInputs()[0].getType();
  Sizes shape = sizesOf(first);
  uint64_t axis = getAxis();
  if (axis >= shape.size())
    return invalid(*this, "has no axis {0} in {1}", axis, shape.str());

  Size total;
  for (Value input : getInputs()) {
    if (rankOf(input) == std::ssize(shape))
      shape[axis] = sizesOf(input)[axis];
    if (input.getType() != withSizes(first, shape))
      return invalid(*this, "cannot join {0} and {1} along axis {2}", formatType(first),
                     formatType(input.getType()), axis);
    total += shape[axis];
  }
  shape[axis] = total;
  return withSizes(first, shape);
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
    Size size = sizesOf(part)[getAxis()];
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
  int64_t axis = getAxisAttr().getInt();
  Size start;
  for (Value part : getInputs()) {
    parts.push_back(dy.sliceAxis(axis, start, sizesOf(part)[axis]));
    start += sizesOf(part)[axis];
  }
  return parts;
}

void ConcatOp::permuteAxes(ArrayRef<int64_t> order) { setAxis(invert(order)[getAxis()]); }

bool ConcatOp::isContiguous() {
  return !usesVaryingSizes(*this) && product(shapeOf(*this).take_front(getAxis())) == 1;
}

//===--- windows ---===//

RankedTensorType WindowsOp::inferType() {
  Sizes shape = sizesOf(getInput());
  if (!areValidSizes(getSizes(), shape.size(), 1) || !areValidSizes(getStrides(), shape.size(), 1))
    return invalid(*this, "needs a positive size and stride for each axis of {0}", shape.str());
  for (auto [extent, size, stride] : llvm::zip(shape, getSizes(), getStrides())) {
    if (size > std::max<int64_t>(extent.max(), 1))
      return invalid(*this, "of size {0} do not fit an axis of size {1}", size, extent);
    extent = (extent - size) / stride + 1;
  }
  return withSizes(getInput().getType(), Sizes::join({shape, getSizes()}));
}

void WindowsOp::requireSizes(ExprBuilder &b) {
  for (auto [extent, size] : llvm::zip(sizesOf(getInput()), getSizes()))
    if (size > 1)
      b.requireAtMost(size, extent,
                      "its window needs " + extent.str() + " to be at least " + Twine(size));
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
  return {b.createAs<OverlapAddOp>(dy.dtype(), sizesOf(getInput()), dy, getStrides())};
}

} // namespace ingot
