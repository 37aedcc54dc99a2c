#include "ops/dialect/Ops.h"

#include <cmath>

namespace ingot {

//===--- reduce ---===//

RankedTensorType ReduceOp::inferType() {
  RankedTensorType type = inferUniformType(*this, /*takesIntegers=*/true);
  if (!type)
    return {};
  Sizes shape = sizesOf(type);
  if (!areValidAxes(getAxes(), type.getRank()))
    return invalid(*this, "needs distinct, ascending axes of {0}, but has {1}", shape.str(),
                   formatShape(getAxes()));
  bool hasIdentity = getKind() == ReduceKind::Sum || getKind() == ReduceKind::Product;
  for (int64_t axis : getAxes())
    if (std::exchange(shape[axis], 1) == 0 && !hasIdentity)
      return invalid(*this, "has no {0} of the empty axis {1}", stringifyEnum(getKind()), axis);
  return withSizes(type, shape);
}

/// For an integer type, an infinity stands for its least or its greatest number.
static void setSaturated(Tensor &tensor, int64_t position, double value) {
  DType type = tensor.dtype();
  int64_t bits = 8 * byteSizeOf(type);
  if (isFloat(type) || std::isfinite(value))
    tensor.setReal(position, value);
  else if (isUnsigned(type))
    tensor.setInteger(position, value < 0 ? 0 : -1);
  else
    tensor.setInteger(position, value < 0 ? llvm::minIntN(bits) : llvm::maxIntN(bits));
}

template <typename Op>
static Tensor reduceWith(const Tensor &input, Type resultType, double ofNothing) {
  Tensor result(resultType);
  Integers strides = rowMajorStrides(result.shape());
  for (auto [stride, size] : llvm::zip(strides, result.shape()))
    stride = size == 1 ? 0 : stride;

  auto accumulate = [&]<typename Number>(Number (*combine)(Number, Number), auto get, auto set) {
    std::vector<std::optional<Number>> totals(result.size());
    forEachOffset(input.shape(), strides, 0, [&](int64_t from, int64_t to) {
      Number term = (input.*get)(from);
      std::optional<Number> &total = totals[to];
      total = total ? combine(*total, term) : term;
    });
    for (int64_t i = 0; i < result.size(); ++i) {
      if (std::optional<Number> total = totals[i])
        (result.*set)(i, *total);
      else
        setSaturated(result, i, ofNothing);
    }
  };
  if (isFloat(input.dtype()))
    accumulate(Op::onReals, &Tensor::real, &Tensor::setReal);
  else
    accumulate(Op::onIntegers, &Tensor::whole, &Tensor::setWhole);
  return result;
}

Tensor ReduceOp::evaluate(ArrayRef<Tensor> operands) {
  switch (getKind()) {
  case ReduceKind::Sum:
    return reduceWith<AddOp>(operands[0], getType(), 0);
  case ReduceKind::Product:
    return reduceWith<MulOp>(operands[0], getType(), 1);
  case ReduceKind::Max:
    return reduceWith<MaxOp>(operands[0], getType(), -HUGE_VAL);
  case ReduceKind::Min:
    return reduceWith<MinOp>(operands[0], getType(), HUGE_VAL);
  }
  llvm_unreachable("unknown reduction");
}

Value ReduceOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  Sizes extents = permute(sizesOf(getInput()), getAxes());
  DType type = dtypeOf(getType()), totalType = chooseTotalType(getKind(), type, extents.product());

  Value total = b.reduce(getKind(), totalType, extents, [&](ArrayRef<Index> within) {
    Indices source(at);
    for (auto [axis, index] : llvm::zip(getAxes(), within))
      source[axis] = index;
    return b.convert(b.read(getInput(), source), type, totalType);
  });
  return b.convert(total, totalType, type);
}

Reads ReduceOp::getReads(unsigned) { return Reads::AtMostOnce; }

SliceAxes ReduceOp::getSliceAxes(int64_t axis) {
  return llvm::is_contained(getAxes(), axis) ? SliceAxes() : Axes{axis};
}

/// The product of the other elements, without dividing by a zero.
static Expr productOfOthers(Expr x, ArrayRef<int64_t> axes) {
  Expr isZero = compare(Predicate::Eq, x, 0);
  Expr nonZero = select(isZero, 1, x);
  Expr zeros = isZero.cast(DType::I64);
  Expr otherZeros = zeros.sum(axes) - zeros;
  Expr others = nonZero.reduce(ReduceKind::Product, axes) / nonZero;
  return select(compare(Predicate::Eq, otherZeros, 0), others, 0);
}

Gradients ReduceOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr x = b(getInput());
  if (getKind() == ReduceKind::Sum)
    return {dy.broadcast(x.sizes())};
  if (getKind() == ReduceKind::Product)
    return {dy * productOfOthers(x, getAxes())};

  Expr wins = compare(Predicate::Eq, x, b(getResult()));
  if (getFirstWins()) {
    Sizes window(x.rank(), 1);
    for (int64_t axis : getAxes())
      window[axis] = x.sizes()[axis];
    Expr position =
        b.iota(window).cast(llvm::isInt<32>(product(window.max())) ? DType::I32 : DType::I64);
    auto beyond = static_cast<double>(product(window.max()));
    Expr first = select(wins, position, beyond).reduce(ReduceKind::Min, getAxes());
    wins = compare(Predicate::Eq, position, first);
  }
  return {select(wins, dy, 0)};
}

void ReduceOp::permuteAxes(ArrayRef<int64_t> order) {
  Axes axes = permute(invert(order), getAxes());
  llvm::sort(axes);
  setAxes(axes);
}

//===--- scan ---===//

RankedTensorType ScanOp::inferType() {
  RankedTensorType type = inferUniformType(*this, /*takesIntegers=*/true);
  if (type && (type.getRank() != 3 || getKind() > ReduceKind::Product))
    return invalid(*this, "needs a sum or a product, and a tensor of three axes");
  return type;
}

template <typename Op>
static Tensor scanWith(const Tensor &input) {
  Tensor totals(isFloat(input.dtype()) ? DType::F64 : input.dtype(), input.shape());
  int64_t length = input.shape()[1], stride = input.shape()[2];
  for (int64_t i = 0, count = input.size(); i < count; ++i) {
    bool isFirst = i / stride % length == 0;
    if (isFloat(input.dtype()))
      totals.setReal(i,
                     isFirst ? input.real(i) : Op::onReals(totals.real(i - stride), input.real(i)));
    else
      totals.setWhole(i, isFirst ? input.whole(i)
                                 : Op::onIntegers(totals.whole(i - stride), input.whole(i)));
  }
  return totals.converted(input.dtype());
}

Tensor ScanOp::evaluate(ArrayRef<Tensor> operands) {
  return getKind() == ReduceKind::Sum ? scanWith<AddOp>(operands[0]) : scanWith<MulOp>(operands[0]);
}

SliceAxes ScanOp::getSliceAxes(int64_t axis) { return axis == 1 ? SliceAxes() : Axes{axis}; }

Gradients ScanOp::buildGradients(ExprBuilder &b, Expr dy) {
  if (dy.count() == 0)
    return {};
  Size length = dy.sizes()[1];
  auto reversed = [&](Expr x) { return x.sliceAxis(1, length - 1, length, -1); };
  auto sumFromEnd = [&](Expr x) {
    return reversed(b.create<ScanOp>(reversed(x), ReduceKind::Sum));
  };
  if (getKind() == ReduceKind::Sum)
    return {sumFromEnd(dy)};
  // The products of the other factors, without dividing by a zero.
  Expr isZero = compare(Predicate::Eq, b(getInput()), 0),
       nonZero = select(isZero, 1, b(getInput()));
  Expr zeros = b.create<ScanOp>(isZero.cast(DType::I64), ReduceKind::Sum);
  Expr shares = dy * b.create<ScanOp>(nonZero, ReduceKind::Product);
  auto among = [&](double count) {
    return sumFromEnd(select(compare(Predicate::Eq, zeros, count), shares, 0));
  };
  Expr ofZero = among(1);
  return {select(isZero, ofZero, among(0) / nonZero)};
}

//===--- overlap_add ---===//

static ArrayRef<int64_t> getWindowSizes(OverlapAddOp op) {
  return op.getWindows().getType().getShape().drop_front(op.getType().getRank());
}

RankedTensorType OverlapAddOp::inferType() {
  if (!inferUniformType(*this, /*takesIntegers=*/dtypeOf(getWindows()) == DType::I32))
    return {};
  Sizes shape = sizesOf(getType()), windows = sizesOf(getWindows());
  bool fits = windows.size() == 2 * shape.size() && windows.takeBack(shape.size()).isFixed() &&
              areValidSizes(getStrides(), shape.size(), 1);
  for (size_t axis = 0; fits && axis < shape.size(); ++axis)
    fits = windows[axis] - 1 == (shape[axis] - getWindowSizes(*this)[axis]) / getStrides()[axis];
  if (!fits)
    return invalid(*this, "has {0}, which are not the windows of {1}", windows.str(), shape.str());
  return withSizes(getWindows().getType(), shape);
}

Tensor OverlapAddOp::evaluate(ArrayRef<Tensor> operands) {
  Integers within = rowMajorStrides(getType().getShape()), strides;
  for (auto [stride, step] : llvm::zip(within, getStrides()))
    strides.push_back(stride * step);
  strides.append(within);
  std::vector<double> totals(getType().getNumElements());
  forEachOffset(operands[0].shape(), strides, 0,
                [&](int64_t from, int64_t to) { totals[to] += operands[0].real(from); });
  return Tensor::fromSums(getType(), totals);
}

Value OverlapAddOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  // Only the last ceil(size / stride) windows that start at or before an element can hold it.
  Sizes shape = sizesOf(getWindows());
  Shape overlaps;
  for (auto [size, stride] : llvm::zip(getWindowSizes(*this), getStrides()))
    overlaps.push_back(ceilDiv(size, stride));

  DType type = dtypeOf(getType());
  return b.reduce(ReduceKind::Sum, type, overlaps, [&](ArrayRef<Index> back) {
    Indices source, taps;
    for (auto [index, distance, stride] : llvm::zip(at, back, getStrides())) {
      source.push_back(index / stride - distance);
      taps.push_back(index - source.back() * stride);
    }
    source.append(taps);
    SmallVector<Bound> bounds;
    for (auto [index, size] : llvm::zip(source, shape))
      bounds.push_back({index, size});
    return b.guard(bounds, [&] { return b.read(getWindows(), source); }, b.real(type, 0));
  });
}

Reads OverlapAddOp::getReads(unsigned) { return Reads::AtMostOnce; }

Gradients OverlapAddOp::buildGradients(ExprBuilder &, Expr dy) {
  return {dy.windows(getWindowSizes(*this), getStrides())};
}

} // namespace ingot
