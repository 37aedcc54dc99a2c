#include "ops/compose/Resampling.h"

#include "ops/compose/Convolution.h"

namespace ingot {

namespace {

using Mode = GridSampling::Mode;
using Outside = GridSampling::Outside;

/// The weight of a pixel at `distance` in cubic interpolation with coefficient `a`.
Expr cubicWeight(Expr distance, double a) {
  Expr near = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  Expr far =
      select(distance < 2, ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a, 0);
  return select(distance <= 1, near, far);
}

/// A pixel near each position, and its share of the result. Only a nearest pixel has no weight.
struct Tap {
  Expr pixel, weight, isInside;
};

/// Mirrors positions beyond an axis, if that is what lies there.
Expr reflect(const GridSampling &how, Expr at, const Quantity &size) {
  double margin = how.alignsCorners ? 0 : 0.5;
  Quantity width = size - 1 + 2 * margin;
  if (how.outside != Outside::Mirror || width.fixed().value_or(1) <= 0)
    return at;
  return (width - margin).like(at) -
         apply<AbsOp>(apply<ModOp>(at + margin, (2 * width).like(at)) - width.like(at));
}

SmallVector<Tap> findTaps(const GridSampling &how, Expr coordinate, const Quantity &size) {
  Operand last = (size - 1).like(coordinate);
  bool padsZeros = how.outside == Outside::Zeros, isCubic = how.mode == Mode::Cubic;
  Expr at = how.alignsCorners ? (coordinate + 1) / 2 * last
                              : ((coordinate + 1) * size.like(coordinate) - 1) / 2;
  Expr always = coordinate.builder().constant(DType::Bool, at.sizes(), 1), isBetweenPixels = always;
  if (!padsZeros && !isCubic) {
    Expr reflected = reflect(how, at, size);
    at = clamp(reflected, 0, last);
    isBetweenPixels = equal(at, reflected);
  }
  Expr low = apply<FloorOp>(at);
  SmallVector<Tap> taps;
  if (how.mode == Mode::Nearest) {
    taps = {{roundToEven(at)}};
  } else if (!isCubic) {
    Expr fraction = at - low;
    // Past the edge the second tap is left out, since its weight of 0 would not hide an infinity.
    taps = {{low, 1 - fraction}, {low + 1, fraction, isBetweenPixels}};
  } else {
    for (double offset : {-1, 0, 1, 2})
      taps.push_back({low + offset, cubicWeight(apply<AbsOp>(low + offset - at), -0.75)});
  }
  for (auto &[pixel, weight, isInside] : taps) {
    Expr inside = clamp(reflect(how, pixel, size), 0, last);
    if (padsZeros || !isInside)
      isInside = padsZeros ? equal(inside, pixel) : always;
    pixel = inside.cast(DType::I64);
  }
  return taps;
}

} // namespace

Expr Resampling::along(Expr x, int64_t place, Expr at) const {
  constexpr int64_t mostWrittenOut = 4;
  ExprBuilder &b = x.builder();
  if (b.failed())
    return x;
  Size from = x.sizes()[place], to = at.count();
  bool narrows = narrowing.fixed().value_or(0) < 1;
  int64_t radius = isCubic ? 2 : 1;
  // A filter that reaches too far in some run has weights of 0 there.
  Size reach = maxOf(ceilDiv(radius * from, maxOf(to, 1)), radius);
  if (std::optional<double> fixed = narrowing.fixed())
    reach = static_cast<int64_t>(std::ceil(static_cast<double>(radius) / *fixed));
  Size taps = 2 * reach;
  Expr centre = insertAxis(at, 1), offsets = positions(b, taps, 1, 2, DType::F64);
  offsets = offsets - offsets.filled(reach - 1);
  Expr pixels = apply<FloorOp>(centre) + offsets,
       distance = apply<AbsOp>(pixels - centre) * narrowing.like(at);
  Expr weights = isCubic ? cubicWeight(distance, coefficient) : apply<ReluOp>(1 - distance);
  if (excludesOutside)
    weights = select(equal(clamp(pixels, 0, Quantity(b, from - 1).like(at)), pixels), weights, 0);
  if (excludesOutside || narrows)
    weights = weights / weights.sum(1);
  weights = weights.cast(x.dtype());
  // A pixel that is left out, or out of the filter's reach, must not pass on a NaN.
  bool leavesOut = excludesOutside || narrows;
  auto weigh = [&](Expr near, Expr weight) {
    Expr term = near * weight;
    return leavesOut ? select(equal(weight, 0), 0, term) : term;
  };
  if (!taps.isFixed() || taps.constant() > mostWrittenOut) {
    Expr near = take(x, pixels, place);
    Sizes aligned = Sizes::join({to, taps, Shape(std::max<int64_t>(x.rank() - place - 1, 0), 1)});
    return unstack(weigh(near, weights.reshape(aligned)).sum(place + 1), place + 1, 0);
  }
  Expr total;
  for (int64_t tap = 0; tap < taps.constant(); ++tap) {
    Expr near = take(x, unstack(pixels, 1, tap), place);
    Expr term = weigh(near, unstack(weights, 1, tap).alongAxis(place, x.rank()));
    total = total ? total + term : term;
  }
  return total;
}

Expr GridSampling::read(Expr image, Expr places) const {
  ExprBuilder &b = image.builder();
  int64_t rank = image.rank();
  bool interpolates = mode != Mode::Nearest;
  Expr x = isFloat(image.dtype()) || !interpolates ? image.widened() : image.cast(DType::F64),
       grid = places.widened();
  // The grid has the last axis first.
  SmallVector<Tap> corners{{positions(b, image.sizes()[0], 0, rank - 1),
                            b.constant(grid.dtype(), {}, 1), b.constant(DType::Bool, {}, 1)}};
  for (int64_t axis = 2; axis < rank; ++axis) {
    Size size = image.sizes()[axis];
    SmallVector<Tap> taps = findTaps(*this, unstack(grid, rank - 1, rank - 1 - axis), {b, size});
    for (const Tap &corner : std::exchange(corners, {}))
      for (const Tap &tap : taps)
        corners.push_back({corner.pixel * corner.pixel.filled(size) + tap.pixel,
                           tap.weight ? corner.weight * tap.weight : corner.weight,
                           corner.isInside & tap.isInside});
  }
  Expr pixels = unstack(groupAxes(toChannelsLast(x), 0, rank - 1), 0, 0), total;
  for (const Tap &corner : corners) {
    Expr term = take(pixels, corner.pixel, 0);
    if (interpolates)
      term = term * insertAxis(corner.weight.cast(x.dtype()), rank - 1);
    term = select(insertAxis(corner.isInside, rank - 1), term, 0);
    total = total ? total + term : term;
  }
  return fromChannelsLast(total.cast(image.dtype()));
}

Expr affineGrid(Expr matrices, const Sizes &size, bool alignsCorners) {
  ExprBuilder &b = matrices.builder();
  int64_t axes = std::ssize(size) - 2;
  // The last axis and the coordinates are one long axis here, which suits vectors.
  Sizes rows = Sizes::join({size[0], size.dropFront(2)});
  Sizes shape = Sizes::join({rows, axes});
  rows.back() *= axes;
  Expr lane = b.iota(rows.back()), point = lane / static_cast<double>(axes);
  auto column = [&](int64_t i) {
    return take(unstack(matrices, 2, i), lane - point * static_cast<double>(axes), 1)
        .reshape(Sizes::join({size[0], Shape(axes - 1, 1), rows.back()}));
  };
  Expr grid = column(axes);
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const Size &count = size[axis + 2];
    Expr index = axis == axes - 1 ? point : b.iota(size[axis + 2]);
    Expr centred = index.alongAxis(axis + 1, axes + 1).cast(DType::F64) * 2;
    centred = centred - centred.filled(count - 1);
    Expr at = centred / centred.filled(maxOf(alignsCorners ? count - 1 : count, 1));
    grid = grid + at.cast(grid.dtype()) * column(axes - 1 - axis);
  }
  return grid.reshape(shape);
}

} // namespace ingot
