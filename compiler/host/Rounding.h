// A last bit can move a rounded activation by a whole step, and later layers then round otherwise.
// So two right results of a quantised graph may differ by far more than a last bit.

#ifndef INGOT_COMPILER_HOST_ROUNDING_H
#define INGOT_COMPILER_HOST_ROUNDING_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// Copies of `graph` that round otherwise wherever compiled code may. None if it must round alike.
SmallVector<mlir::OwningOpRef<ModuleOp>> varyRounding(ModuleOp graph);

} // namespace ingot

#endif
