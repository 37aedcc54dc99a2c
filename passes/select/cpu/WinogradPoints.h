// The polynomials behind Winograd's transforms, and the transform of a filter.

#ifndef INGOT_PASSES_SELECT_CPU_WINOGRADPOINTS_H
#define INGOT_PASSES_SELECT_CPU_WINOGRADPOINTS_H

#include "ops/base/Expr.h"

namespace ingot::cpu {

/// Lowest degree first.
using Polynomial = SmallVector<double>;

/// The transforms along one axis evaluate polynomials at 0 if the side is even, at +p and -p for
/// each of `pairs`, and at infinity, in that order. The two of a pair share their even and odd
/// terms.
struct WinogradPoints {
  explicit WinogradPoints(int64_t side);

  /// The product of (y - p^2) over the pairs other than `skipped`.
  Polynomial vanishing(double skipped = 0) const;

  bool hasZero;
  SmallVector<double, 3> pairs;
  /// How many times as large an output's rounding error is as without the transforms, by its root
  /// mean square.
  double amplification;
};

/// [taps, taps, channels, features] as [points, parts * channels, features].
Expr transformFilter(Expr filter, const WinogradAxes &axes);

} // namespace ingot::cpu

#endif
