// One element of a tensor that follows from sizes, and what the elementwise ops make of it.
//
// Exporters often take a size through floats, as in `floor(height * 0.3)`. Such a float is held as
// the fraction that it stands for. It becomes a size again only once it is proved that rounding
// changes the result in no run.
#ifndef INGOT_COMPILER_FRONTEND_EAGER_NUMBER_H
#define INGOT_COMPILER_FRONTEND_EAGER_NUMBER_H

#include "ops/dialect/Ops.h"

#include <variant>

namespace ingot {

/// Why a number is not known.
struct Obstacle {
  std::string reason;
};

/// A number that differs between runs.
struct Formula {
  enum class Accuracy : uint8_t { Exact, RoundedOnce, Approximate };

  /// The denominator is positive, and 1 for an integer.
  Size numerator, denominator = 1;
  /// How near to that fraction the graph's own result is.
  Accuracy accuracy = Accuracy::Exact;
  /// Unless it is exact: that result in one run, from these dimensions, in so many steps.
  std::function<double(const DimensionValues &)> compute;
  SmallVector<Dimension, 0> dimensions;
  int64_t steps = 0;
  /// For the result of a comparison, the difference of its operands. That lets a choice between
  /// them be seen as their minimum or maximum.
  std::optional<Size> difference;
};

/// A `Tensor` here has no axes, and is the same in every run.
struct Number : std::variant<Obstacle, Tensor, Formula> {
  using variant::variant;
  static Number ofSize(const Size &size, DType dtype = DType::I64);

  const Obstacle *obstacle() const { return std::get_if<Obstacle>(this); }
  const Tensor *literal() const { return std::get_if<Tensor>(this); }
  const Formula *formula() const { return std::get_if<Formula>(this); }
  /// A literal is truncated. None for an obstacle, and for a formula that need not be whole.
  std::optional<Size> asSize() const;
};

class NumberArithmetic {
public:
  /// The result of the elementwise `op`.
  Number apply(Operation *op, ArrayRef<Number> operands);
  /// `lhs` and `rhs` as a reduction of integers of `dtype` combines them.
  static Number combine(ReduceKind kind, DType dtype, const Number &lhs, const Number &rhs);

private:
  Number applyToReals(Operation *op, ArrayRef<Formula> operands);
  /// `exact`, if that is what `finish` makes of `real` as the graph computes it, in every run.
  Number confirm(const Size &exact, DType dtype, const Formula &real,
                 function_ref<double(double)> finish);

  /// Rounding is checked by trying every run. This bounds the time that a graph may spend on it.
  int64_t trialsLeft = 1 << 24;
};

} // namespace ingot

#endif
