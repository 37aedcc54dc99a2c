#ifndef INGOT_PASSES_DIFFERENTIATE_GRADIENTBUCKETS_H
#define INGOT_PASSES_DIFFERENTIATE_GRADIENTBUCKETS_H

#include "ops/base/Support.h"

namespace ingot {

struct WeightGradient {
  BlockArgument weight;
  Value gradient;
  /// The op after which to use it.
  Operation *ready;
};

/// Replaces each of `gradients`, which are in the order they are ready, by its sum over the ranks.
///
/// Neighbours travel together, in buckets that depend on nothing but the weights, so ranks with
/// batches of different sizes agree on them. Each bucket is ready when the next is about to leave,
/// and the backward pass goes on meanwhile.
void sumOverRanks(llvm::MutableArrayRef<WeightGradient> gradients);

} // namespace ingot

#endif
