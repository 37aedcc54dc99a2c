// The rows that softmax and the norms reduce, and then stretch the result over again.

#ifndef INGOT_PASSES_ROWS_H
#define INGOT_PASSES_ROWS_H

#include "ops/Support.h"

namespace ingot {

/// A tensor seen as [any, length, stride], in which a row runs along the middle axis.
struct Rows {
  int64_t length, stride;

  bool operator==(const Rows &) const = default;
};

/// The rows of the operand, if `op` reduces neighbouring axes and nothing else.
std::optional<Rows> findReducedRows(Operation *op);
/// The rows of the result, if `op` broadcasts along neighbouring axes and nothing else.
std::optional<Rows> findStretchedRows(Operation *op);
/// Whether `op` reduces `rows`, or follows such a reduction by a few elementwise steps.
bool followsReduction(Operation *op, Rows rows);

} // namespace ingot

#endif
