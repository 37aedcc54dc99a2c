// Scaled dot-product attention, in the form that the back ends fuse.

#ifndef INGOT_OPS_COMPOSE_ATTENTION_H
#define INGOT_OPS_COMPOSE_ATTENTION_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// From [batch, length, heads * width] to [batch, heads, length, width].
Expr splitHeads(Expr x, const Size &heads);
Expr mergeHeads(Expr x);

struct Attention {
  /// Each is [batch, heads, queries, keys], but for the last. None is narrower than f32.
  struct Stages {
    Expr products, capped, masked, weights;
    /// [batch, heads, queries, width of a value]
    Expr result;
  };

  Stages build() const;

  /// [batch, heads, length, width]. Neighbouring heads of the queries may share one of the others.
  Expr queries, keys, values;
  /// By default, one over the root of the width.
  std::optional<double> scale;
  /// If positive, `tanh` keeps each product's magnitude below this.
  double softcap = 0;

  // These three are optional, and broadcast to the scores.
  Expr bias;
  /// Whether a query sees a key.
  Expr allowed;
  /// The score of one more key, whose value is zero.
  Expr sink;

  /// Whether a query whose bias is minus infinity for every key gives zeros, and not NaN.
  bool toleratesBlindQueries = false;
  bool hasSoftmaxInF64 = false;
};

} // namespace ingot

#endif
