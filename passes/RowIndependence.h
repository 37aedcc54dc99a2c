// Proves that a graph treats the rows of a batch apart, so that a batch can be run in pieces.

#ifndef INGOT_PASSES_ROWINDEPENDENCE_H
#define INGOT_PASSES_ROWINDEPENDENCE_H

#include "ops/Dialect.h"

namespace ingot {

/// The batch sizes at which a graph is inferred for the proof. The second is a prime, so that it
/// shows in no size by chance, and so large that a slice of the first few rows is not all of them.
constexpr int64_t fewRows = 2, manyRows = 1'048'573;

/// Takes one graph, decomposed, at those two sizes. Holds if they are the same ops, if every row of
/// a result follows from that row of the inputs alone, and if rows lie along the first axis of
/// both.
bool areRowsIndependent(func::FuncOp few, func::FuncOp many);

} // namespace ingot

#endif
