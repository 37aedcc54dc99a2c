// Rotary position embeddings.

#ifndef INGOT_OPS_COMPOSE_ROTARY_H
#define INGOT_OPS_COMPOSE_ROTARY_H

#include "ops/compose/Idioms.h"

namespace ingot {

struct Rotation {
  /// Turns pairs of elements at the start of each head of `x`, [batch, heads, length, width], and
  /// copies the rest. The result is no narrower than f32.
  Expr turn(Expr x) const;

  /// [batch or 1, length, pairs]
  Expr cosines, sines;
  /// Whether a pair is two neighbours, and not one element from each half.
  bool isInterleaved = false;
};

} // namespace ingot

#endif
