#include "passes/select/cpu/WinogradPoints.h"

#include <cmath>

namespace ingot::cpu {

/// By side, the eighths that amplify rounding errors least.
WinogradPoints::WinogradPoints(int64_t side) : hasZero(side % 2 == 0) {
  const SmallVector<double, 3> bySide[] = {
      {}, {}, {0.625}, {1}, {0.375, 1.25}, {0.625, 1.5}, {0.25, 0.875, 1.75}, {0.5, 1, 2}};
  constexpr double amplifications[] = {1, 1, 1.1, 1.3, 1.6, 2.2, 3.1, 4.5};
  pairs = bySide[side - 1];
  amplification = amplifications[side - 1];
}

Polynomial WinogradPoints::vanishing(double skipped) const {
  Polynomial result{1};
  for (double point : pairs) {
    if (point == skipped)
      continue;
    result.insert(result.begin(), 0);
    for (size_t i = 0; i + 1 < result.size(); ++i)
      result[i] -= point * point * result[i + 1];
  }
  return result;
}

static SmallVector<Expr> transformTaps(ArrayRef<Expr> taps, const WinogradPoints &points) {
  SmallVector<Expr> result;
  if (points.hasZero)
    result.push_back(taps[0] / points.vanishing()[0]);
  for (double point : points.pairs) {
    double norm = 2 * point * (points.hasZero ? point : 1);
    for (double other : points.pairs)
      norm *= other == point ? 1 : point * point - other * other;
    std::array<Expr, 2> parts;
    for (auto [power, tap] : llvm::enumerate(taps)) {
      Expr term = tap * (std::pow(point, power) / norm), &part = parts[power % 2];
      part = part ? part + term : term;
    }
    auto [even, odd] = parts;
    result.append({even + odd, points.hasZero ? even - odd : odd - even});
  }
  result.push_back(taps.back());
  return result;
}

/// Turns `place`, an axis of taps, into one of points and one of parts.
static Expr transformAlong(Expr filter, int64_t place, const WinogradAxis &axis) {
  int64_t parts = axis.parts(), partStep = axis.tapOf<int64_t>(1, 0);
  Sizes none(filter.rank(), 0), after = none, sizes = filter.sizes();
  after[place] = parts * axis.partTaps() - axis.taps;
  filter = filter.pad(none, after);
  sizes[place] = parts;
  sizes.insert(sizes.begin() + place, 1);
  auto taps = llvm::map_to_vector(sequence(0, axis.partTaps()), [&](int64_t tap) {
    return filter.sliceAxis(place, axis.tapOf<int64_t>(0, tap), parts, partStep).reshape(sizes);
  });
  return filter.builder().concat(transformTaps(taps, WinogradPoints(axis.side)), place);
}

Expr transformFilter(Expr filter, const WinogradAxes &axes) {
  Size features = filter.sizes().back(), points = axes[0].side * axes[1].side;
  Expr both = transformAlong(transformAlong(filter, 1, axes[1]), 0, axes[0]);
  return both.moveAxis(2, 1).reshape({points, both.count() / (points * features), features});
}

} // namespace ingot::cpu
