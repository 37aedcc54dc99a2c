#include "ops/base/Expr.h"

#include "ops/dialect/Ops.h"

namespace ingot {

Expr ExprBuilder::standIn() {
  auto type = RankedTensorType::get({1}, builder.getF32Type());
  return (*this)(ConstantOp::create(builder, loc, type, builder.getF64FloatAttr(0)));
}

Expr ExprBuilder::fail(const Twine &message) {
  if (!std::exchange(hasFailed, true))
    mlir::emitError(loc, message);
  return standIn();
}

bool ExprBuilder::checkShape(ArrayRef<int64_t> shape) {
  if (!isValidShape(shape))
    fail(describeInvalidShape(shape));
  return !hasFailed;
}

Expr ExprBuilder::finish(Operation *op) {
  RankedTensorType type = cast<TensorOp>(op).inferType();
  hasFailed = !type;
  if (hasFailed || !checkShape(type.getShape())) {
    op->erase();
    return standIn();
  }
  op->getResult(0).setType(type);
  return (*this)(op->getResult(0));
}

Expr ExprBuilder::constant(DType dtype, ArrayRef<int64_t> shape, double value) {
  return createAs<ConstantOp>(dtype, shape, builder.getF64FloatAttr(value));
}

Expr ExprBuilder::iota(ArrayRef<int64_t> shape) { return createAs<IotaOp>(DType::I64, shape); }

Expr ExprBuilder::concat(ArrayRef<Expr> parts, int64_t axis) {
  if (parts.size() == 1)
    return parts[0];
  return create<ConcatOp>(SmallVector<Value>(parts.begin(), parts.end()), axis);
}

Expr Expr::filled(double value) const { return owner->constant(dtype(), shape(), value); }

Expr Expr::cast(DType to) const {
  return to == dtype() ? *this : owner->createAs<CastOp>(to, shape(), held);
}

Expr Expr::widened() const {
  return dtype() == DType::F16 || dtype() == DType::BF16 ? cast(DType::F32) : *this;
}

Expr Expr::reshape(ArrayRef<int64_t> to) const {
  return to == shape() ? *this : owner->createAs<ReshapeOp>(dtype(), to, held);
}

Expr Expr::transpose(ArrayRef<int64_t> order) const {
  return order == ArrayRef(sequence(0, rank())) ? *this : owner->create<TransposeOp>(held, order);
}

Expr Expr::moveAxis(int64_t from, int64_t to) const {
  if (owner->failed())
    return *this;
  Axes order = sequence(0, rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(order);
}

Expr Expr::broadcast(ArrayRef<int64_t> to) const {
  Shape aligned(to.size() - std::min(to.size(), shape().size()), 1);
  llvm::append_range(aligned, shape());
  Expr source = reshape(aligned);
  return to == source.shape() ? source : owner->createAs<BroadcastOp>(dtype(), to, source.held);
}

Expr Expr::alongAxis(int64_t axis, int64_t rank) const {
  if (owner->failed())
    return *this;
  Shape to(rank, 1);
  to[axis] = size();
  return reshape(to);
}

Expr Expr::slice(ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes, ArrayRef<int64_t> steps) const {
  if (sizes == shape() && llvm::count(starts, 0) == rank() && llvm::count(steps, 1) == rank())
    return *this;
  return owner->create<SliceOp>(held, starts, sizes, steps);
}

Expr Expr::sliceAxis(int64_t axis, int64_t start, int64_t size, int64_t step) const {
  if (owner->failed())
    return *this;
  Integers starts(rank(), 0), sizes(shape()), steps(rank(), 1);
  starts[axis] = start;
  sizes[axis] = size;
  steps[axis] = step;
  return slice(starts, sizes, steps);
}

Expr Expr::pad(ArrayRef<int64_t> before, ArrayRef<int64_t> after, double fill) const {
  Integers none(rank(), 0);
  if (before == ArrayRef(none) && after == ArrayRef(none))
    return *this;
  return owner->create<PadOp>(held, before, after, none, llvm::APFloat(fill));
}

Expr Expr::windows(ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides) const {
  return owner->create<WindowsOp>(held, sizes, strides);
}

Expr Expr::reduce(ReduceKind kind, ArrayRef<int64_t> axes) const {
  return axes.empty() ? *this : owner->create<ReduceOp>(kind, held, axes, /*first_wins=*/false);
}

Expr Expr::mean(ArrayRef<int64_t> axes) const {
  Expr total = widened().sum(axes);
  if (owner->failed())
    return total;
  return (total / static_cast<double>(product(permute(shape(), axes)))).cast(dtype());
}

Expr Expr::variance(ArrayRef<int64_t> axes) const {
  Expr centred = *this - mean(axes);
  return (centred * centred).mean(axes);
}

/// The shape that both broadcast to, if they can; otherwise one that a broadcast will refuse.
static Shape commonShape(ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
  if (lhs.size() < rhs.size())
    std::swap(lhs, rhs);
  Shape shape(lhs);
  for (auto [size, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(rhs)))
    if (size == 1)
      size = other;
  return shape;
}

std::pair<Expr, Expr> broadcastTogether(Operand lhs, Operand rhs) {
  Expr left = lhs.tensor ? lhs.tensor : rhs.tensor.filled(lhs.number);
  Expr right = rhs.tensor ? rhs.tensor : lhs.tensor.filled(rhs.number);
  Shape shape = commonShape(left.shape(), right.shape());
  return {left.broadcast(shape), right.broadcast(shape)};
}

Expr operator+(Operand lhs, Operand rhs) { return apply<AddOp>(lhs, rhs); }
Expr operator-(Operand lhs, Operand rhs) { return apply<SubOp>(lhs, rhs); }
Expr operator*(Operand lhs, Operand rhs) { return apply<MulOp>(lhs, rhs); }
Expr operator/(Operand lhs, Operand rhs) { return apply<DivOp>(lhs, rhs); }
Expr operator-(Expr x) { return apply<NegOp>(x); }

Expr compare(Predicate predicate, Operand lhs, Operand rhs) {
  auto [left, right] = broadcastTogether(lhs, rhs);
  return left.builder().create<CompareOp>(predicate, left, right);
}

Expr select(Expr condition, Operand onTrue, Operand onFalse) {
  auto [left, right] = broadcastTogether(onTrue, onFalse);
  Shape shape = commonShape(condition.shape(), left.shape());
  std::array operands{condition.broadcast(shape), left.broadcast(shape), right.broadcast(shape)};
  return condition.builder().create<SelectOp>(operands[0], operands[1], operands[2]);
}

Expr matmul(Expr lhs, Expr rhs, bool transposeLhs, bool transposeRhs) {
  return lhs.builder().create<MatmulOp>(lhs, rhs, transposeLhs, transposeRhs);
}

template <typename Op>
static Expr createConvolution(Expr lhs, Expr rhs, const ConvWindow &window,
                              ArrayRef<int64_t> shape) {
  return lhs.builder().createAs<Op>(lhs.dtype(), shape, lhs, rhs, window.strides, window.dilations,
                                    window.padBefore, window.padAfter, window.groups);
}

Expr conv(Expr image, Expr filter, const ConvWindow &window) {
  return createConvolution<ConvOp>(image, filter, window, {});
}

Expr convTranspose(Expr features, Expr filter, const ConvWindow &window,
                   ArrayRef<int64_t> imageShape) {
  return createConvolution<ConvTransposeOp>(features, filter, window, imageShape);
}

Expr convFilter(Expr image, Expr features, const ConvWindow &window,
                ArrayRef<int64_t> filterShape) {
  return createConvolution<ConvFilterOp>(image, features, window, filterShape);
}

} // namespace ingot
