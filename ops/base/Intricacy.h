// The limit on how long the formula of a size may be. Each node of a graph could otherwise double
// it, and the compiler's time with it.

#ifndef INGOT_OPS_BASE_INTRICACY_H
#define INGOT_OPS_BASE_INTRICACY_H

#include "ops/base/Size.h"

namespace ingot {

/// The most dimensions and operations that a size may have when it is written out, and the most
/// terms of a tensor's number of elements.
constexpr int64_t mostSizeParts = 1000;

bool isTooIntricate(const Size &size);
/// The same of any size in `shape`, or of their product.
bool isShapeTooIntricate(const Sizes &shape);
std::string describeIntricacy();

} // namespace ingot

#endif
