// Choices between sizes, as sizes. A truth value is a size that is 1 or 0.
#ifndef INGOT_COMPILER_FRONTEND_EAGER_SIZELOGIC_H
#define INGOT_COMPILER_FRONTEND_EAGER_SIZELOGIC_H

#include "ops/base/Intricacy.h"

namespace ingot {

inline Size magnitudeOf(const Size &size) { return maxOf(size, -size); }
inline Size whetherLess(const Size &lhs, const Size &rhs) { return clamp(rhs - lhs, 0, 1); }
inline Size whetherEqual(const Size &lhs, const Size &rhs) {
  return 1 - minOf(magnitudeOf(rhs - lhs), 1);
}
inline Size choose(const Size &truth, const Size &onTrue, const Size &onFalse) {
  if (truth.isFixed())
    return truth == 0 ? onFalse : onTrue;
  return onFalse + truth * (onTrue - onFalse);
}
/// A negative position counts from the end.
inline Size wrapPosition(const Size &position, const Size &size) {
  return position + whetherLess(position, 0) * size;
}

} // namespace ingot

#endif
