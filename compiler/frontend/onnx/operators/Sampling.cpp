// Reading an image at computed positions.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Quantity.h"

namespace ingot::onnx {
namespace {

/// A pixel near each position, and its share of the result. Only a nearest pixel has no weight.
struct Tap {
  Expr pixel, weight, isInside;
};

/// Mirrors positions beyond an axis, if `padding_mode` says so.
Expr reflect(Node &n, Expr at, const Quantity &size) {
  double margin = n.flag("align_corners") ? 0 : 0.5;
  Quantity width = size - 1 + 2 * margin;
  if (n.choice("padding_mode", {"zeros", "border", "reflection"}) != "reflection" ||
      width.fixed().value_or(1) <= 0)
    return at;
  return (width - margin).like(at) -
         apply<AbsOp>(apply<ModOp>(at + margin, (2 * width).like(at)) - width.like(at));
}

SmallVector<Tap> findTaps(Node &n, Expr coordinate, const Quantity &size) {
  Operand last = (size - 1).like(coordinate);
  StringRef mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  bool padsZeros = !n.has("padding_mode") || n.text("padding_mode") == "zeros",
       isCubic = mode.ends_with("cubic");
  Expr at = n.flag("align_corners") ? (coordinate + 1) / 2 * last
                                    : ((coordinate + 1) * size.like(coordinate) - 1) / 2;
  Expr always = n.b.constant(DType::Bool, at.sizes(), 1), isBetweenPixels = always;
  if (!padsZeros && !isCubic) {
    Expr reflected = reflect(n, at, size);
    at = clamp(reflected, 0, last);
    isBetweenPixels = equal(at, reflected);
  }
  Expr low = apply<FloorOp>(at);
  SmallVector<Tap> taps;
  if (mode == "nearest") {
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
    Expr inside = clamp(reflect(n, pixel, size), 0, last);
    if (padsZeros || !isInside)
      isInside = padsZeros ? equal(inside, pixel) : always;
    pixel = inside.cast(DType::I64);
  }
  return taps;
}

Results expandGridSample(Node &n) {
  constexpr int64_t mostAxes = 3;
  int64_t rank = n[0].rank();
  if (!n.hasRank(0, 3, 2 + mostAxes) || !n.hasRank(1, rank) ||
      !n.hasShape(1, Sizes::join({n[0].sizes()[0], n[1].sizes().slice(1, rank - 2), rank - 2})))
    return {};
  bool interpolates = n.text("mode") != "nearest";
  Expr x = isFloat(n[0].dtype()) || !interpolates ? n[0].widened() : n[0].cast(DType::F64),
       grid = n[1].widened();
  // The grid has the last axis first.
  SmallVector<Tap> corners{{positions(n.b, n[0].sizes()[0], 0, rank - 1),
                            n.b.constant(grid.dtype(), {}, 1), n.b.constant(DType::Bool, {}, 1)}};
  for (int64_t axis = 2; axis < rank; ++axis) {
    Size size = n[0].sizes()[axis];
    SmallVector<Tap> taps = findTaps(n, unstack(grid, rank - 1, rank - 1 - axis), {n.b, size});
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
  return fromChannelsLast(total.cast(n[0].dtype()));
}

/// The positions of an image's pixels from -1 to 1, moved by a matrix for each sample.
Results expandAffineGrid(Node &n) {
  Sizes size = n.inputShape(1);
  int64_t axes = std::ssize(size) - 2;
  if (!n.require((axes == 2 || axes == 3) && isValidShape(size),
                 "size must be a shape of 4 or 5 axes") ||
      !n.hasShape(0, {size[0], axes, axes + 1}))
    return {};
  // The last axis and the coordinates are one long axis here, which suits vectors.
  Sizes rows = Sizes::join({size[0], size.dropFront(2)});
  Sizes shape = Sizes::join({rows, axes});
  rows.back() *= axes;
  Expr lane = n.b.iota(rows.back()), point = lane / static_cast<double>(axes);
  auto column = [&](int64_t i) {
    return take(unstack(n[0], 2, i), lane - point * static_cast<double>(axes), 1)
        .reshape(Sizes::join({size[0], Shape(axes - 1, 1), rows.back()}));
  };
  Expr grid = column(axes);
  for (int64_t axis = axes - 1; axis >= 0; --axis) {
    const Size &count = size[axis + 2];
    Expr index = axis == axes - 1 ? point : n.b.iota(size[axis + 2]);
    Expr centred = index.alongAxis(axis + 1, axes + 1).cast(DType::F64) * 2;
    centred = centred - centred.filled(count - 1);
    Expr at = centred / centred.filled(maxOf(n.flag("align_corners") ? count - 1 : count, 1));
    grid = grid + at.cast(grid.dtype()) * column(axes - 1 - axis);
  }
  return grid.reshape(shape);
}

} // namespace

void addSamplingOperators(OperatorTable &table) {
  table.add("AffineGrid", expandAffineGrid);
  table.add("GridSample", expandGridSample);
}

} // namespace ingot::onnx
