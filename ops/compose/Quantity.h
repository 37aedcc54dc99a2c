#ifndef INGOT_OPS_COMPOSE_QUANTITY_H
#define INGOT_OPS_COMPOSE_QUANTITY_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// A real number that follows from sizes. The compiler works it out where they are fixed, and the
/// run does where they vary, in f64 either way.
class Quantity {
public:
  Quantity(double number) : held(number) {}
  /// A tensor without axes.
  explicit Quantity(Expr tensor) : held(tensor.cast(DType::F64)) {}
  Quantity(ExprBuilder &b, const Size &size)
      : held(size.isFixed() ? Operand(static_cast<double>(size.constant()))
                            : b.constant(DType::F64, {}, size)) {}

  std::optional<double> fixed() const {
    return held.tensor ? std::nullopt : std::optional(held.number);
  }
  /// For arithmetic with `x`.
  Operand like(Expr x) const { return held.tensor ? held.tensor.cast(x.dtype()) : held; }
  /// With the type and the shape of `x`.
  Expr fill(Expr x) const { return broadcastTogether(x, like(x)).second; }

  static Expr vector(ExprBuilder &b, DType dtype, ArrayRef<Quantity> all) {
    auto element = [&](const Quantity &each) {
      return each.fixed() ? b.constant(dtype, 1, each.held.number)
                          : each.held.tensor.cast(dtype).reshape(1);
    };
    return all.empty() ? b.constant(dtype, 0, 0) : b.concat(llvm::map_to_vector(all, element), 0);
  }

  Quantity squareRoot() const {
    return fixed() ? Quantity(SqrtOp::onReals(held.number)) : Quantity(apply<SqrtOp>(held.tensor));
  }
  template <typename Op>
  Quantity combine(const Quantity &other) const {
    return fixed() && other.fixed() ? Quantity(Op::onReals(held.number, other.held.number))
                                    : Quantity(apply<Op>(held, other.held));
  }
  friend Quantity operator+(const Quantity &a, const Quantity &b) { return a.combine<AddOp>(b); }
  friend Quantity operator-(const Quantity &a, const Quantity &b) { return a.combine<SubOp>(b); }
  friend Quantity operator*(const Quantity &a, const Quantity &b) { return a.combine<MulOp>(b); }
  friend Quantity operator/(const Quantity &a, const Quantity &b) { return a.combine<DivOp>(b); }
  friend Expr operator*(Expr x, const Quantity &factor) { return x * factor.like(x); }
  friend Expr operator/(Expr x, const Quantity &divisor) { return x / divisor.like(x); }

private:
  Operand held;
};

} // namespace ingot

#endif
