// Building `ingot` ops in the notation of mathematics.

#ifndef INGOT_OPS_BASE_EXPR_H
#define INGOT_OPS_BASE_EXPR_H

#include "ops/base/ConvGeometry.h"
#include "ops/dialect/Sizes.h"

#include <list>

namespace ingot {

class ExprBuilder;

/// A tensor value, and the builder that ops on it go to.
///
/// Binary operators broadcast as NumPy does. A view that would change nothing builds nothing.
///
/// A size that varies never broadcasts. Where two sizes have to agree and the ranges do not show
/// it, each run is made to check it.
class Expr {
public:
  Expr() = default;
  Expr(ExprBuilder &builder, Value value) : owner(&builder), held(value) {}

  operator Value() const { return held; }
  explicit operator bool() const { return static_cast<bool>(held); }
  Value value() const { return held; }
  ExprBuilder &builder() const { return *owner; }
  Sizes sizes() const { return sizesOf(held); }
  /// The number of its elements.
  Size count() const { return countOf(held); }
  /// The same two for code that needs numbers. They make the builder fail if a size varies.
  ArrayRef<int64_t> shape() const;
  int64_t size() const { return product(shape()); }
  int64_t rank() const { return rankOf(held); }
  DType dtype() const { return dtypeOf(held); }

  /// A constant of this type and shape.
  Expr filled(double value) const;
  Expr filled(const Size &value) const;
  Expr cast(DType dtype) const;
  /// As f32 if this is a narrower float, for results that take several steps.
  Expr widened() const;

  Expr reshape(const Sizes &shape) const;
  Expr transpose(ArrayRef<int64_t> order) const;
  Expr moveAxis(int64_t from, int64_t to) const;
  Expr broadcast(const Sizes &shape) const;
  /// With `sizes` in place of its own wherever either varies, which each run must then make equal.
  Expr conform(const Sizes &sizes) const;
  /// This vector along `axis` of a tensor of `rank` axes, the others having size 1.
  Expr alongAxis(int64_t axis, int64_t rank) const;
  Expr slice(const Sizes &starts, const Sizes &sizes, ArrayRef<int64_t> steps) const;
  Expr sliceAxis(int64_t axis, const Size &start, const Size &size, int64_t step = 1) const;
  Expr pad(const Sizes &before, const Sizes &after, double fill = 0) const;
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

  /// These fail with `message` if the relation holds in no run. If it holds in only some, the
  /// others fail with it.
  void requireAtMost(const Size &lhs, const Size &rhs, const Twine &message);
  void requireEqual(const Size &lhs, const Size &rhs, const Twine &message);
  /// The number that `size` is. Fails if it varies, and says that `what` may not.
  int64_t fixed(const Size &size, const Twine &what);
  /// Likewise. The result lasts as long as this builder.
  ArrayRef<int64_t> fixed(const Sizes &sizes, const Twine &what);

  OpBuilder &ops() { return builder; }
  Location location() const { return loc; }

  /// Builds an op whose result type follows from its operands and attributes.
  template <typename Op, typename... Args>
  Expr create(Args &&...args) {
    return createAs<Op>(DType::F32, {}, std::forward<Args>(args)...);
  }

  /// Builds an op whose result type is a parameter.
  template <typename Op, typename... Args>
  Expr createAs(DType dtype, const Sizes &shape, Args &&...args) {
    if (hasFailed || !checkShape(shape))
      return standIn();
    Type type = makeTensorType(shape, toType(dtype, builder.getContext()));
    return finish(Op::create(builder, loc, type, std::forward<Args>(args)...));
  }

  Expr constant(DType dtype, const Sizes &shape, double value);
  /// A constant too, if `value` is fixed.
  Expr constant(DType dtype, const Sizes &shape, const Size &value);
  Expr iota(const Sizes &shape);
  Expr concat(ArrayRef<Expr> parts, int64_t axis);

private:
  bool checkShape(const Sizes &shape);
  Expr finish(Operation *op);
  Expr standIn();
  void leaveToRun(const Size &slack, bool isEquality, const Twine &message);

  OpBuilder &builder;
  Location loc;
  bool hasFailed = false;
  std::list<Shape> fixedShapes;
};

/// An operand of a binary operator: a tensor, or a number that takes the other operand's type.
struct Operand {
  Operand(Expr tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}

  Expr tensor;
  double number = 0;
};

/// The sizes that both broadcast to, if they can; otherwise some that a broadcast will refuse.
Sizes findCommonSizes(const Sizes &lhs, const Sizes &rhs);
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
Expr convTranspose(Expr features, Expr filter, const ConvWindow &window, const Sizes &imageShape);
Expr convFilter(Expr image, Expr features, const ConvWindow &window, const Sizes &filterShape);

} // namespace ingot

#endif
