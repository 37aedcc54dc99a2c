// Proves that a graph treats the samples of a batch apart, so that a batch can be run in pieces.

#ifndef INGOT_PASSES_ANALYSIS_SAMPLEINDEPENDENCE_H
#define INGOT_PASSES_ANALYSIS_SAMPLEINDEPENDENCE_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// The batch sizes at which a graph is inferred for the proof. The second is a prime, so that it
/// shows in no size by chance, and so large that a slice of the first few samples is not all of
/// them.
constexpr int64_t fewSamples = 2, manySamples = 1'048'573;

/// Takes one graph, decomposed, at those two sizes. Holds if they are the same ops, if every sample
/// of a result follows from that sample of the inputs alone, and if samples lie along the first
/// axis of both.
bool areSamplesIndependent(func::FuncOp few, func::FuncOp many);

} // namespace ingot

#endif
