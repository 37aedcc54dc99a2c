// Proves how small and how large a size can be. Memory is planned on these bounds, and guards are
// left out on them, so each may be loose but none may be wrong.

#ifndef INGOT_OPS_BASE_SIZEBOUNDS_H
#define INGOT_OPS_BASE_SIZEBOUNDS_H

#include "ops/base/Size.h"

namespace ingot {

/// These stop at plus and minus `INT64_MAX`.
inline int64_t saturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (llvm::AddOverflow(a, b, sum))
    return a < 0 ? -INT64_MAX : INT64_MAX;
  return std::max(sum, -INT64_MAX);
}

inline int64_t saturatingMultiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (llvm::MulOverflow(a, b, result))
    return (a < 0) != (b < 0) ? -INT64_MAX : INT64_MAX;
  return std::max(result, -INT64_MAX);
}

/// Takes the atoms out of a size one by one, each for what is known of it.
class SizeBounds {
public:
  /// Of an atom that is no dimension.
  static Dimension ofFunction(const SizeAtom &atom);

  /// A number that `size` is never below. It looks no further once it has reached `enough`.
  int64_t findLeast(const Size &size, int64_t enough = INT64_MAX);

private:
  /// For `factor * atom + rest`, by what ties the atom to its operands.
  int64_t findLeastByOperands(const Size &factor, const SizeAtom &atom, const Size &rest,
                              int64_t enough);

  /// The search branches at each atom.
  int stepsLeft = 400;
};

} // namespace ingot

#endif
