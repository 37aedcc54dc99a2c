#ifndef INGOT_COMPILER_FRONTEND_EAGER_RANGE_H
#define INGOT_COMPILER_FRONTEND_EAGER_RANGE_H

#include "compiler/frontend/eager/EagerNode.h"

namespace ingot {

/// `start`, `start + delta` and so on, to before `limit`. The three are scalars of one type.
Expr buildRange(EagerNode &n, Expr start, Expr limit, Expr delta);

} // namespace ingot

#endif
