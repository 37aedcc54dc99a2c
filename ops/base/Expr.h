// Building `ingot` ops in the notation of mathematics.

#ifndef INGOT_OPS_BASE_EXPR_H
#define INGOT_OPS_BASE_EXPR_H

#include "ops/base/ConvGeometry.h"
#include "ops/dialect/Dialect.h"

namespace ingot {

class ExprBuilder;

/// A tensor value, and the builder that ops on it go to.
///
/// Binary operators broadcast as NumPy does. A view that would change nothing builds nothing.
class Expr {
public:
  Expr() = default;
  Expr(ExprBuilder &builder, Value value) : owner(&builder), held(value) {}

  operator Value() const { return held; }
  explicit operator bool() const { return static_cast<bool>(held); }
  Value value() const { return held; }
  ExprBuilder &builder() const { return *owner; }
  ArrayRef<int64_t> shape() const { return shapeOf(held); }
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  int64_t size() const { return product(shape()); }
  DType dtype() const { return dtypeOf(held); }

  /// A constant of this type and shape.
  Expr filled(double value) const;
  Expr cast(DType dtype) const;
  /// As f32 if this is a narrower float, for results that take several steps.
  Expr widened() const;

  Expr reshape(ArrayRef<int64_t> shape) const;
  Expr transpose(ArrayRef<int64_t> order) const;
  Expr moveAxis(int64_t from, int64_t to) const;
  Expr broadcast(ArrayRef<int64_t> shape) const;
  /// This vector along `axis` of a tensor of `rank` axes, the others having size 1.
  Expr alongAxis(int64_t axis, int64_t rank) const;
  Expr slice(ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes, ArrayRef<int64_t> steps) const;
  Expr sliceAxis(int64_t axis, int64_t start, int64_t size, int64_t step = 1) const;
  Expr pad(ArrayRef<int64_t> before, ArrayRef<int64_t> after, double fill = 0) const;
  Expr windows(ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides) const;

  /// Reductions keep their axes, with size 1.
  Expr reduce(ReduceKind kind, ArrayRef<int64_t> axes) const;
  Expr sum(ArrayRef<int64_t> axes) const { return reduce(ReduceKind::Sum, axes); }
  Expr mean(ArrayRef<int64_t> axes) const;
  /// The mean squared distance from the mean.
  Expr variance(ArrayRef<int64_t> axes) const;

private:
  ExprBuilder *owner = nullptr;
  Value held;
};

using Gradients = SmallVector<Expr, 2>;

/// Builds ops at one location and infers their types.
///
/// The first invalid op is reported there. From then on `failed()` holds and each request gives
/// a meaningless stand-in, so callers check once, at the end.
class ExprBuilder {
public:
  ExprBuilder(OpBuilder &builder, Location loc) : builder(builder), loc(loc) {}

  Expr operator()(Value value) { return {*this, value}; }
  bool failed() const { return hasFailed; }
  /// Reports `message` unless something has failed already, and returns a stand-in.
  Expr fail(const Twine &message);
  /// Fails, for a cause that has been reported.
  void abandon() { hasFailed = true; }
  OpBuilder &ops() { return builder; }

  /// Builds an op whose result type follows from its operands and attributes.
  template <typename Op, typename... Args>
  Expr create(Args &&...args) {
    return createAs<Op>(DType::F32, {}, std::forward<Args>(args)...);
  }

  /// Builds an op whose result type is a parameter.
  template <typename Op, typename... Args>
  Expr createAs(DType dtype, ArrayRef<int64_t> shape, Args &&...args) {
    if (hasFailed || !checkShape(shape))
      return standIn();
    Type type = RankedTensorType::get(shape, toType(dtype, builder.getContext()));
    return finish(Op::create(builder, loc, type, std::forward<Args>(args)...));
  }

  Expr constant(DType dtype, ArrayRef<int64_t> shape, double value);
  Expr iota(ArrayRef<int64_t> shape);
  Expr concat(ArrayRef<Expr> parts, int64_t axis);

private:
  bool checkShape(ArrayRef<int64_t> shape);
  Expr finish(Operation *op);
  Expr standIn();

  OpBuilder &builder;
  Location loc;
  bool hasFailed = false;
};

/// An operand of a binary operator: a tensor, or a number that takes the other operand's type.
struct Operand {
  Operand(Expr tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}

  Expr tensor;
  double number = 0;
};

/// Both operands as tensors of one shape.
std::pair<Expr, Expr> broadcastTogether(Operand lhs, Operand rhs);

template <typename Op>
Expr apply(Expr x) {
  return x.builder().create<Op>(x.value());
}

template <typename Op>
Expr apply(Operand lhs, Operand rhs) {
  auto [left, right] = broadcastTogether(lhs, rhs);
  return left.builder().create<Op>(left.value(), right.value());
}

Expr operator+(Operand lhs, Operand rhs);
Expr operator-(Operand lhs, Operand rhs);
Expr operator*(Operand lhs, Operand rhs);
Expr operator/(Operand lhs, Operand rhs);
Expr operator-(Expr x);
Expr compare(Predicate predicate, Operand lhs, Operand rhs);
Expr select(Expr condition, Operand onTrue, Operand onFalse);

Expr matmul(Expr lhs, Expr rhs, bool transposeLhs = false, bool transposeRhs = false);
Expr conv(Expr image, Expr filter, const ConvWindow &window);
Expr convTranspose(Expr features, Expr filter, const ConvWindow &window,
                   ArrayRef<int64_t> imageShape);
Expr convFilter(Expr image, Expr features, const ConvWindow &window, ArrayRef<int64_t> filterShape);

} // namespace ingot

#endif
