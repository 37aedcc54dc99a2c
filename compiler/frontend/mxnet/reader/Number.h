// Real arithmetic on sizes.

#ifndef INGOT_COMPILER_FRONTEND_MXNET_READER_NUMBER_H
#define INGOT_COMPILER_FRONTEND_MXNET_READER_NUMBER_H

#include "ops/base/Expr.h"

namespace ingot::mxnet {

/// A number that follows from sizes, such as a scale. The compiler works it out if they are fixed,
/// and otherwise each run does, in float64. With a tensor it takes that tensor's type.
class Number {
public:
  Number(double value) : value(value) {}
  Number(ExprBuilder &b, const Size &size);

  Operand like(Expr x) const { return scalar ? Operand(scalar.cast(x.dtype())) : value; }
  static Expr vector(ExprBuilder &b, DType dtype, ArrayRef<Number> numbers);
  Number squareRoot() const;

  friend Number operator-(Number lhs, Number rhs) { return lhs.combine(rhs, std::minus<>()); }
  friend Number operator*(Number lhs, Number rhs) { return lhs.combine(rhs, std::multiplies<>()); }
  friend Number operator/(Number lhs, Number rhs) { return lhs.combine(rhs, std::divides<>()); }
  friend Expr operator*(Expr lhs, Number rhs) { return lhs * rhs.like(lhs); }
  friend Expr operator/(Expr lhs, Number rhs) { return lhs / rhs.like(lhs); }

private:
  Number(double value, Expr scalar) : value(value), scalar(scalar) {}

  Operand widened() const { return scalar ? Operand(scalar.cast(DType::F64)) : value; }
  Number combine(Number other, auto function) const {
    if (!scalar && !other.scalar)
      return function(value, other.value);
    Operand own = widened();
    return {0, function(own, other.widened())};
  }

  double value = 0;
  /// Null if `value` is the number.
  Expr scalar;
};

} // namespace ingot::mxnet

#endif
