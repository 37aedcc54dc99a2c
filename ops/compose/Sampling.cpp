#include "ops/compose/Sampling.h"

#include "ops/compose/Quantity.h"

namespace ingot {

Taps Taps::withZeros(Expr position, const Size &size) {
  Quantity last(position.builder(), size - 1);
  Expr low = apply<FloorOp>(position), fraction = position - low;
  Taps taps{{low, low + 1}, {1 - fraction, fraction}};
  for (auto [pixel, weight] : llvm::zip(taps.pixels, taps.weights)) {
    Expr inside = clamp(pixel, 0, last.like(pixel));
    weight = select(equal(inside, pixel), weight, 0);
    pixel = inside.cast(DType::I64);
  }
  return taps;
}

Taps Taps::withEdges(Expr position, const Size &size, Expr isInside) {
  Quantity last(position.builder(), size - 1);
  Taps taps = withZeros(clamp(position, 0, last.like(position)), size);
  for (Expr &weight : taps.weights)
    weight = isInside ? select(isInside, weight, 0) : weight;
  return taps;
}

Expr interpolate(Expr images, Expr image, const Taps &rows, const Taps &columns, ReduceKind kind) {
  if (images.builder().failed())
    return images;
  Quantity height(images.builder(), images.sizes()[1]), width(images.builder(), images.sizes()[2]);
  Expr pixels = unstack(groupAxes(images, 0, 3), 0, 0), total;
  for (auto [y, rowWeight] : llvm::zip(rows.pixels, rows.weights)) {
    for (auto [x, columnWeight] : llvm::zip(columns.pixels, columns.weights)) {
      Expr position = (image * height + y) * width + x,
           weight = (rowWeight * columnWeight).broadcast(position.sizes());
      Expr pixel = take(pixels, position, 0), term = pixel * insertAxis(weight, weight.rank());
      total = total ? combine(kind, total, term) : term;
    }
  }
  return total;
}

/// Samples every window, and then applies the filter as a convolution that moves a window at a
/// time.
Expr deformedConv(Expr images, Expr filter, Expr offsets, Expr mask, int64_t parts,
                  const ConvWindow &window, function_ref<Taps(Expr, const Size &)> along) {
  ExprBuilder &b = images.builder();
  Sizes result = conv(images.moveAxis(1, 3), filter, window).sizes();
  if (b.failed())
    return images;
  Integers taps(filter.shape().take_front(2));
  Size batch = result[0], channels = images.sizes()[1];
  int64_t moved = parts * product(taps);

  // Positions are [batch, y, tap, x, tap, part].
  auto byPosition = [&](Expr x) {
    return x.conform({batch, moved, result[1], result[2]})
        .reshape({batch, parts, taps[0], taps[1], result[1], result[2]})
        .transpose({0, 4, 2, 5, 3, 1});
  };
  auto tapsAlong = [&](int64_t axis) {
    DType type = images.dtype();
    Expr start = positions(b, result[1 + axis], 1 + 2 * axis, 6, type) *
                 static_cast<double>(window.strides[axis]);
    Expr regular = start + positions(b, taps[axis], 2 + 2 * axis, 6, type) *
                               static_cast<double>(window.dilations[axis]);
    regular = regular - static_cast<double>(window.padBefore[axis]);
    return along(regular + byPosition(offsets.sliceAxis(1, axis, moved, 2)),
                 images.sizes()[2 + axis]);
  };
  Taps rows = tapsAlong(0), columns = tapsAlong(1);
  Expr planes =
      images.reshape(Sizes::join({batch * parts, channels / parts, images.sizes().takeBack(2)}))
          .moveAxis(1, 3);
  Expr windows = interpolate(planes, b.iota({batch, 1, 1, 1, 1, parts}), rows, columns);
  if (mask)
    windows = windows * insertAxis(byPosition(mask), 6);
  windows = windows.reshape({batch, result[1] * taps[0], result[2] * taps[1], channels});
  return conv(windows, filter, {taps, {1, 1}, {0, 0}, {0, 0}, window.groups});
}

} // namespace ingot
