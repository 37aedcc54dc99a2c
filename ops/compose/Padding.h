// Padding that is more than a border of one number.

#ifndef INGOT_OPS_COMPOSE_PADDING_H
#define INGOT_OPS_COMPOSE_PADDING_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// Negative widths crop, and do so first. Crops `x`, and leaves the widths that are still to add.
Expr cropForPadding(Expr x, Sizes &before, Sizes &after);

/// A mirror does not repeat the element at the edge.
enum class Border : uint8_t { Mirror, Edge, Wrap };
Expr padWithItself(Expr x, Border border, const Sizes &before, const Sizes &after);

} // namespace ingot

#endif
