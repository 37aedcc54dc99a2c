#include "ops/base/Expr.h"

#include "ops/base/Intricacy.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Requirements.h"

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

bool ExprBuilder::checkShape(const Sizes &shape) {
  if (isShapeTooIntricate(shape))
    fail(describeIntricacy());
  else if (!isValidShape(shape))
    fail(describeInvalidShape(shape));
  return !hasFailed;
}

Expr ExprBuilder::finish(Operation *op) {
  RankedTensorType type = cast<TensorOp>(op).inferType();
  hasFailed = !type;
  if (type)
    op->getResult(0).setType(type);
  if (auto constraining = dyn_cast<Constraining>(op); type && constraining && usesVaryingSizes(op))
    constraining.requireSizes(*this);
  if (hasFailed || !checkShape(sizesOf(type))) {
    op->erase();
    return standIn();
  }
  for (const Size &size : sizesOf(type))
    if (size.min() < 0)
      requireAtMost(0, size, "the size " + size.str() + " may not be negative");
  return (*this)(op->getResult(0));
}

void ExprBuilder::leaveToRun(const Size &slack, bool isEquality, const Twine &message) {
  MLIRContext *context = builder.getContext();
  if (!hasFailed)
    addRequirement(builder.getBlock()->getParent()->getParentOfType<func::FuncOp>(),
                   RequirementAttr::get(context, SizesAttr::get(context, slack), isEquality,
                                        builder.getStringAttr(describeAt(loc, message.str()))));
}

void ExprBuilder::requireAtMost(const Size &lhs, const Size &rhs, const Twine &message) {
  if (isLess(rhs, lhs))
    fail(message);
  else if (!isAtMost(lhs, rhs))
    leaveToRun(rhs - lhs, /*isEquality=*/false, message);
}

void ExprBuilder::requireEqual(const Size &lhs, const Size &rhs, const Twine &message) {
  if (!mayEqual(lhs, rhs))
    fail(message);
  else if (!isAtMost(lhs, rhs) || !isAtMost(rhs, lhs))
    leaveToRun(rhs - lhs, /*isEquality=*/true, message);
}

int64_t ExprBuilder::fixed(const Size &size, const Twine &what) {
  if (!size.isFixed())
    fail(what + " cannot vary from run to run, but is " + size.str());
  return size.max();
}

ArrayRef<int64_t> ExprBuilder::fixed(const Sizes &sizes, const Twine &what) {
  if (!sizes.isFixed())
    fail(what + " cannot vary from run to run, but is " + sizes.str());
  return fixedShapes.emplace_back(sizes.max());
}

Expr ExprBuilder::constant(DType dtype, const Sizes &shape, double value) {
  return createAs<ConstantOp>(dtype, shape, builder.getF64FloatAttr(value));
}

Expr ExprBuilder::constant(DType dtype, const Sizes &shape, const Size &value) {
  if (!value.isFixed())
    return createAs<SizeOp>(DType::I64, Sizes(shape.size(), 1), Sizes(value))
        .cast(dtype)
        .broadcast(shape);
  if (auto real = static_cast<double>(value.constant()); std::abs(real) < 0x1p53)
    return constant(dtype, shape, real);
  return createAs<ConstantOp>(dtype, shape, builder.getI64IntegerAttr(value.constant()));
}

Expr ExprBuilder::iota(const Sizes &shape) { return createAs<IotaOp>(DType::I64, shape); }

/// Of two sizes that must be equal, the one to go on with.
static Size chooseSimpler(const Size &lhs, const Size &rhs) {
  return !lhs.isFixed() && (rhs.isFixed() || (rhs.asDimension() && !lhs.asDimension())) ? rhs : lhs;
}

Expr ExprBuilder::concat(ArrayRef<Expr> parts, int64_t axis) {
  if (parts.size() == 1)
    return parts[0];
  Sizes common = parts.empty() ? Sizes() : parts[0].sizes();
  for (Expr part : parts)
    for (auto [size, other] : llvm::zip(common, part.sizes()))
      size = chooseSimpler(size, other);
  SmallVector<Value> operands;
  for (Expr part : parts) {
    if (axis >= 0 && axis < std::min<int64_t>(part.rank(), std::ssize(common)))
      common[axis] = part.sizes()[axis];
    operands.push_back(part.conform(common));
  }
  return create<ConcatOp>(operands, axis);
}

ArrayRef<int64_t> Expr::shape() const {
  return hasVaryingSize(held.getType()) ? owner->fixed(sizes(), "the shape of its operand")
                                        : shapeOf(held);
}

Expr Expr::filled(double value) const { return owner->constant(dtype(), sizes(), value); }
Expr Expr::filled(const Size &value) const { return owner->constant(dtype(), sizes(), value); }

Expr Expr::cast(DType to) const {
  return to == dtype() ? *this : owner->createAs<CastOp>(to, sizes(), held);
}

Expr Expr::widened() const {
  return dtype() == DType::F16 || dtype() == DType::BF16 ? cast(DType::F32) : *this;
}

Expr Expr::conform(const Sizes &to) const {
  Sizes own = sizes(), kept = own;
  if (own.size() != to.size())
    return *this;
  for (auto [size, wanted] : llvm::zip(kept, to)) {
    if (size == wanted || (size.isFixed() && wanted.isFixed()))
      continue;
    owner->requireEqual(size, wanted,
                        "the sizes " + size.str() + " and " + wanted.str() + " must be equal");
    size = wanted;
  }
  return slice(Sizes(own.size(), 0), kept, Integers(own.size(), 1));
}

/// The sizes that `from` must have to be reshaped to `to`, if `to` only cuts axes of it in parts
/// that cannot add up to more, as `h / 7` and 7 do for `h`.
static std::optional<Sizes> findWholeParts(const Sizes &from, const Sizes &to) {
  Sizes wholes;
  const Size *part = to.begin();
  for (const Size &size : from) {
    Size &whole = wholes.emplace_back(1);
    while (part != to.end() && isAtMost(whole * *part, size))
      whole *= *part++;
    if (whole != size && (whole.isFixed() || size.isFixed()))
      return std::nullopt;
  }
  return part == to.end() ? std::optional(wholes) : std::nullopt;
}

Expr Expr::reshape(const Sizes &to) const {
  Sizes from = sizes();
  if (to == from)
    return *this;
  Size count = from.product(), wanted = to.product();
  if (owner->failed() || count == wanted || !mayEqual(count, wanted) || !isValidShape(to))
    return owner->createAs<ReshapeOp>(dtype(), to, held);

  std::optional<Sizes> wholes = findWholeParts(from, to);
  Expr source = wholes ? *this : reshape(count);
  Sizes kept = wholes.value_or(wanted);
  for (auto [size, whole] : llvm::zip(source.sizes(), kept))
    owner->requireEqual(size, whole,
                        from.str() + " and " + to.str() + " must have as many elements");
  return source.slice(Sizes(kept.size(), 0), kept, Integers(kept.size(), 1)).reshape(to);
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

Expr Expr::broadcast(const Sizes &to) const {
  Sizes own = sizes(), aligned(to.size() - std::min(to.size(), own.size()), 1);
  aligned.append(own);
  Sizes kept = aligned, lacking(aligned.size(), 0);
  for (auto [size, lack, wanted] : llvm::zip(kept, lacking, to)) {
    bool stretches = size == 1 || (size.max() == 1 && wanted.max() > 1);
    // The first element of an axis is missing only when the result is empty too.
    if (stretches && size == minOf(wanted, 1))
      lack = 1 - size;
    size = stretches ? 1 : wanted;
  }
  Expr source = reshape(aligned).pad(Sizes(aligned.size(), 0), lacking).conform(kept);
  return to == source.sizes() ? source : owner->createAs<BroadcastOp>(dtype(), to, source.held);
}

Expr Expr::alongAxis(int64_t axis, int64_t rank) const {
  if (owner->failed())
    return *this;
  Sizes to(rank, 1);
  to[axis] = count();
  return reshape(to);
}

Expr Expr::slice(const Sizes &starts, const Sizes &sizes, ArrayRef<int64_t> steps) const {
  if (sizes == sizesOf(held) && llvm::count(starts, 0) == rank() && llvm::count(steps, 1) == rank())
    return *this;
  return owner->create<SliceOp>(held, starts, sizes, steps);
}

Expr Expr::sliceAxis(int64_t axis, const Size &start, const Size &size, int64_t step) const {
  if (owner->failed())
    return *this;
  Sizes starts(rank(), 0), kept = sizes();
  Integers steps(rank(), 1);
  starts[axis] = start;
  kept[axis] = size;
  steps[axis] = step;
  return slice(starts, kept, steps);
}

Expr Expr::pad(const Sizes &before, const Sizes &after, double fill) const {
  Integers none(rank(), 0);
  if (before == Sizes(none) && after == Sizes(none))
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
  return (total / total.filled(Sizes(permute(sizes(), axes)).product())).cast(dtype());
}

Expr Expr::variance(ArrayRef<int64_t> axes) const {
  Expr centred = *this - mean(axes);
  return (centred * centred).mean(axes);
}

Sizes findCommonSizes(const Sizes &lhs, const Sizes &rhs) {
  if (lhs.size() < rhs.size())
    return findCommonSizes(rhs, lhs);
  Sizes common = lhs;
  for (auto [size, other] : llvm::zip(llvm::reverse(common), llvm::reverse(rhs))) {
    if (size == 1 || (size.max() == 1 && other.max() > 1))
      size = other;
    else if (other.max() != 1)
      size = chooseSimpler(size, other);
  }
  return common;
}

std::pair<Expr, Expr> broadcastTogether(Operand lhs, Operand rhs) {
  Expr left = lhs.tensor ? lhs.tensor : rhs.tensor.filled(lhs.number);
  Expr right = rhs.tensor ? rhs.tensor : lhs.tensor.filled(rhs.number);
  Sizes shape = findCommonSizes(left.sizes(), right.sizes());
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
  Sizes shape = findCommonSizes(condition.sizes(), left.sizes());
  std::array operands{condition.broadcast(shape), left.broadcast(shape), right.broadcast(shape)};
  return condition.builder().create<SelectOp>(operands[0], operands[1], operands[2]);
}

Expr matmul(Expr lhs, Expr rhs, bool transposeLhs, bool transposeRhs) {
  if (int64_t rank = lhs.rank(); rank >= 2 && rank == rhs.rank()) {
    Sizes left = lhs.sizes(), right = rhs.sizes();
    for (int64_t axis = 0; axis < rank - 2; ++axis)
      left[axis] = right[axis] = chooseSimpler(left[axis], right[axis]);
    Size &columns = left[rank - 1 - transposeLhs], &rows = right[rank - 2 + transposeRhs];
    columns = rows = chooseSimpler(columns, rows);
    // Two numbers that differ are left for the op to report.
    lhs = lhs.conform(left);
    rhs = rhs.conform(right);
  }
  return lhs.builder().create<MatmulOp>(lhs, rhs, transposeLhs, transposeRhs);
}

template <typename Op>
static Expr createConvolution(Expr lhs, Expr rhs, const ConvWindow &window, const Sizes &shape,
                              auto... others) {
  return lhs.builder().createAs<Op>(lhs.dtype(), shape, lhs, rhs, window.strides, window.dilations,
                                    window.padBefore, window.padAfter, window.groups, others...);
}

Expr conv(Expr image, Expr filter, const ConvWindow &window) {
  mlir::IntegerAttr zeroPoint;
  if (window.zeroPoint != 0)
    zeroPoint = image.builder().ops().getI64IntegerAttr(window.zeroPoint);
  return createConvolution<ConvOp>(image, filter, window, {}, zeroPoint);
}

Expr convTranspose(Expr features, Expr filter, const ConvWindow &window, const Sizes &imageShape) {
  return createConvolution<ConvTransposeOp>(features, filter, window, imageShape);
}

Expr convFilter(Expr image, Expr features, const ConvWindow &window, const Sizes &filterShape) {
  return createConvolution<ConvFilterOp>(image, features, window, filterShape);
}

} // namespace ingot
