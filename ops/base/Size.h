// Sizes that may be known only when a model runs.

#ifndef INGOT_OPS_BASE_SIZE_H
#define INGOT_OPS_BASE_SIZE_H

#include "ops/base/Support.h"

#include <compare>
#include <concepts>
#include <map>
#include <memory>
#include <optional>

namespace ingot {

/// A size that the caller chooses for each run, from `min` to `max`.
struct Dimension {
  std::string name;
  int64_t min = 0, max = 0;
};

/// The dimensions' values in one run, by name.
using DimensionValues = std::map<std::string, int64_t>;

struct SizeAtom;

/// A polynomial over dimensions, and over quotients, minima and maxima of other sizes.
///
/// It is kept in a normal form, and `==` compares that: equal sizes are equal in every run, and
/// unequal ones may still be equal in some. There is no `<`, since neither answer need hold in
/// every run; ask `isAtMost`. Numbers that would overflow saturate.
class Size {
public:
  using Atoms = SmallVector<std::shared_ptr<const SizeAtom>, 2>;
  /// `factor` times all of `atoms`.
  struct Term {
    Atoms atoms;
    int64_t factor;
  };

  Size() = default;
  template <std::integral Number>
  Size(Number number) : offset(static_cast<int64_t>(number)) {}
  /// A number if the range holds only one.
  explicit Size(const Dimension &dimension);

  bool isFixed() const { return !varying; }
  /// The number that it is in every run, if there is one.
  std::optional<int64_t> fixed() const { return isFixed() ? std::optional(offset) : std::nullopt; }
  /// Null unless it is a dimension and nothing else.
  const Dimension *asDimension() const;
  /// All that it depends on, each once.
  SmallVector<Dimension> dimensions() const;

  /// No run takes it past these bounds, though none need reach them.
  int64_t min() const;
  int64_t max() const;
  /// What cost models take it to be: its value with each dimension at the geometric mean of its
  /// range.
  int64_t typical() const;

  int64_t evaluate(function_ref<int64_t(const Dimension &)> valueOf) const;
  int64_t evaluate(const DimensionValues &values) const;
  Size substitute(function_ref<Size(const Dimension &)> replacement) const;

  friend Size operator+(const Size &lhs, const Size &rhs);
  friend Size operator*(const Size &lhs, const Size &rhs);
  friend Size operator-(const Size &lhs, const Size &rhs) { return lhs + rhs * -1; }
  friend Size operator-(const Size &size) { return size * -1; }
  /// Rounds toward minus infinity. In a run where the divisor is not positive, it means nothing.
  friend Size operator/(const Size &lhs, const Size &rhs);
  friend Size operator%(const Size &lhs, const Size &rhs) { return lhs - lhs / rhs * rhs; }
  Size &operator+=(const Size &other) { return *this = *this + other; }
  Size &operator-=(const Size &other) { return *this = *this - other; }
  Size &operator*=(const Size &other) { return *this = *this * other; }
  Size &operator/=(const Size &other) { return *this = *this / other; }
  /// The polynomials `q` and `r` with `*this == q * divisor + r` in which `q` takes all that it
  /// can.
  std::pair<Size, Size> divideTerms(const Size &divisor) const;
  bool isMultipleOf(const Size &divisor) const { return divideTerms(divisor).second == 0; }
  /// The largest number that it is a multiple of.
  int64_t largestFixedFactor() const;

  /// An order of the normal forms, for sorting. It says nothing of their values.
  std::strong_ordering compareForm(const Size &other) const;
  friend bool operator==(const Size &lhs, const Size &rhs) { return lhs.compareForm(rhs) == 0; }

  /// It is the sum of these.
  int64_t constant() const { return offset; }
  ArrayRef<Term> terms() const;
  /// For messages, as in `2 * ((height + 1) / 2)`.
  std::string str() const;

private:
  friend Size minOf(const Size &lhs, const Size &rhs);
  friend Size maxOf(const Size &lhs, const Size &rhs);
  friend class SizeBounds;
  struct Varying;

  /// Sorts the terms and adds up those that are alike. One with no atoms joins the constant.
  static Size sum(int64_t constant, std::vector<Term> terms);
  static Size of(SizeAtom atom);
  Size divideByNumber(int64_t divisor) const;

  int64_t offset = 0;
  std::shared_ptr<const Varying> varying;
};

/// A dimension, or a function of two sizes that is no polynomial.
struct SizeAtom {
  enum class Kind : uint8_t { Dimension, Quotient, Min, Max };

  Kind kind;
  /// Only a dimension has a name, but each kind has bounds.
  Dimension range;
  Size lhs, rhs;
  /// Greater than that of any atom inside it.
  unsigned depth = 0;

  /// The function on numbers. A divisor below 1 counts as 1.
  static int64_t apply(Kind kind, int64_t lhs, int64_t rhs);
  static Size apply(Kind kind, const Size &lhs, const Size &rhs);
};

struct Size::Varying {
  /// From the last to the first in an order that multiplication keeps; no factor is zero.
  std::vector<Term> terms;
  /// Of their sum, once they have been asked for.
  mutable std::optional<int64_t> min, max;
};

Size minOf(const Size &lhs, const Size &rhs);
Size maxOf(const Size &lhs, const Size &rhs);
inline Size clamp(const Size &size, const Size &least, const Size &most) {
  return minOf(maxOf(size, least), most);
}
inline Size ceilDiv(const Size &a, const Size &b) {
  return a.isMultipleOf(b) ? a / b : (a + b - 1) / b;
}
inline Size roundUp(const Size &a, const Size &b) { return ceilDiv(a, b) * b; }

/// True only if that is proved for every run.
bool isAtMost(const Size &lhs, const Size &rhs);
inline bool isLess(const Size &lhs, const Size &rhs) { return isAtMost(lhs + 1, rhs); }
/// False only if they are proved to differ in every run.
inline bool mayEqual(const Size &lhs, const Size &rhs) {
  return !isLess(lhs, rhs) && !isLess(rhs, lhs);
}

llvm::hash_code hash_value(const Size &size); // NOLINT(readability-identifier-naming): LLVM's name.
inline llvm::raw_ostream &operator<<(llvm::raw_ostream &out, const Size &size) {
  return out << size.str();
}

/// The size of each axis. A `Shape` is the special case in which all are numbers.
class Sizes : public SmallVector<Size, 4> {
  /// The base has a member of this name.
  using Size = ingot::Size;

public:
  Sizes() = default;
  Sizes(std::initializer_list<Size> sizes) : SmallVector(sizes) {}
  Sizes(const Size &size) : SmallVector{size} {}
  template <std::integral Number>
  Sizes(Number number) : SmallVector{Size(number)} {}
  template <typename Range>
    requires requires(const Range &range) { Size(*range.begin()); }
  Sizes(const Range &range) : SmallVector(range.begin(), range.end()) {}
  Sizes(size_t count, const Size &size) : SmallVector(count, size) {}

  static Sizes join(std::initializer_list<Sizes> parts);
  Sizes dropFront(size_t count = 1) const { return ArrayRef<Size>(*this).drop_front(count); }
  Sizes dropBack(size_t count = 1) const { return ArrayRef<Size>(*this).drop_back(count); }
  Sizes takeFront(size_t count = 1) const { return ArrayRef<Size>(*this).take_front(count); }
  Sizes takeBack(size_t count = 1) const { return ArrayRef<Size>(*this).take_back(count); }
  Sizes slice(size_t first, size_t count) const {
    return ArrayRef<Size>(*this).slice(first, count);
  }

  Size product() const;
  bool isFixed() const { return llvm::all_of(*this, std::mem_fn(&Size::isFixed)); }
  /// Only for sizes that are fixed.
  Shape shape() const;
  Shape max() const;
  Shape typical() const;
  Shape evaluate(const DimensionValues &values) const;
  /// As `formatShape`.
  std::string str() const;

  friend bool operator==(const Sizes &lhs, const Sizes &rhs) { return llvm::equal(lhs, rhs); }
  friend bool operator!=(const Sizes &lhs, const Sizes &rhs) { return !llvm::equal(lhs, rhs); }
};

llvm::hash_code hash_value(const Sizes &sizes); // NOLINT(readability-identifier-naming)

} // namespace ingot

#endif
