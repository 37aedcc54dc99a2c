// Symbolic positions in tensors.

#ifndef INGOT_OPS_BASE_INDEX_H
#define INGOT_OPS_BASE_INDEX_H

#include "ops/base/Size.h"

#include <compare>
#include <memory>

namespace ingot {

struct Atom;

/// A size plus multiples of bounded variables and of quotients of other indices.
///
/// Unlike `mlir::AffineExpr` it knows each variable's range, and writes a remainder as
/// `x - n * (x / n)`. So splitting a position into axes and joining them again cancels exactly,
/// which is how a chain of views turns out to be a contiguous access.
class Index {
public:
  struct Term {
    std::shared_ptr<const Atom> atom;
    Size factor;
  };

  Index(Size constant = 0) : offset(std::move(constant)) {}
  template <std::integral Number>
  Index(Number constant) : offset(constant) {}
  /// A variable in [0, extent). `id` tells it from the others. One whose value is read from a
  /// tensor lists the indices of that read as `sources`.
  static Index variable(unsigned id, const Size &extent, ArrayRef<Index> sources = {});

  friend Index operator+(const Index &lhs, const Index &rhs);
  friend Index operator-(const Index &lhs, const Index &rhs) { return lhs + rhs * -1; }
  Index operator*(const Size &factor) const;
  /// Rounds toward minus infinity. `divisor` is positive.
  Index operator/(const Size &divisor) const;
  Index operator%(const Size &divisor) const { return *this - *this / divisor * divisor; }
  friend std::strong_ordering operator<=>(const Index &lhs, const Index &rhs);
  friend bool operator==(const Index &lhs, const Index &rhs) { return (lhs <=> rhs) == 0; }

  const Size &constant() const { return offset; }
  ArrayRef<Term> terms() const { return parts; }
  Size min() const;
  Size max() const;

  bool dependsOn(unsigned variable) const;
  /// How far a step of one in `variable` moves this index, if that is always the same number.
  std::optional<int64_t> strideOf(unsigned variable) const;
  /// With `value` for `variable`. None if a value that is read from a tensor depends on it.
  std::optional<Index> fix(unsigned variable, int64_t value) const;

private:
  static Index quotient(const Index &numerator, const Size &divisor);
  /// The `q` and `r` with `*this == q * divisor + r` in which `q` takes all the terms it can.
  std::pair<Index, Index> split(const Size &divisor) const;

  Size offset;
  std::vector<Term> parts; // Sorted by atom; no factor is zero.
};

/// A variable, or `operands[0] / divisor`.
struct Atom {
  Size min, max;
  unsigned id = 0;
  Size divisor;
  std::vector<Index> operands;

  bool isVariable() const { return divisor == 0; }
  bool dependsOn(unsigned variable) const;
};

using Indices = SmallVector<Index, 4>;

/// The row-major position of element `at`.
Index linearize(ArrayRef<Index> at, const Sizes &shape);
Indices delinearize(const Index &position, const Sizes &shape);
/// The index in shape `to` of the element that is at `at` in shape `from`.
Indices reshapeIndex(ArrayRef<Index> at, const Sizes &from, const Sizes &to);

} // namespace ingot

#endif
