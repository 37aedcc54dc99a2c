// Operators that read an image at computed positions.

#include "ops/compose/Sampling.h"
#include "compiler/frontend/mxnet/operators/Convolution.h"

namespace ingot::mxnet {

namespace {

/// `grid` is [batch, 2, height, width], with x and y from -1 to 1.
Results sampleAt(Node &n, Expr grid) {
  if (n.b.failed() ||
      !n.require(n[0].rank() == 4 && n.needElements(n[0]) && grid.rank() == 4 &&
                     n.needShape(grid, Sizes::join({n[0].sizes()[0], 2, grid.sizes().takeBack(2)})),
                 "it needs data of 4 axes, and a grid of (batch, 2, height, width)"))
    return {};
  auto taps = [&](int64_t coordinate, const Size &size) {
    return Taps::withZeros((unstack(grid, 1, coordinate) + 1) * (n.number(size - 1) / 2), size);
  };
  Taps rows = taps(1, n[0].sizes()[2]), columns = taps(0, n[0].sizes()[3]);
  Expr images = n[0].moveAxis(1, 3);
  return interpolate(images, positions(n.b, n[0].sizes()[0], 0, 3), rows, columns).moveAxis(3, 1);
}

/// Maps pixels along an axis of `size` to the range from -1 to 1.
Expr normalized(Expr pixels, const Size &size) {
  return pixels / (Quantity(pixels.builder(), size - 1) / 2) - 1;
}

Expr affineGrid(Node &n, Expr matrices) {
  Shape size = n.sizes("target_shape", 2, 0);
  if (!n.require(matrices.rank() == 2 && n.needEqual(matrices.sizes()[1], 6) && product(size) > 0,
                 "it needs six numbers for each image, and a target_shape"))
    return matrices;
  auto factor = [&](int64_t i) {
    return matrices.sliceAxis(1, i, 2, 3).reshape({matrices.sizes()[0], 2, 1, 1});
  };
  Expr x = normalized(positions(n.b, size[1], 3, 4, matrices.dtype()), size[1]);
  Expr y = normalized(positions(n.b, size[0], 2, 4, matrices.dtype()), size[0]);
  Expr across = factor(0) * x, both = across + factor(1) * y;
  return both + factor(2);
}

Results expandGrid(Node &n) {
  if (n.choice("transform_type", {"affine", "warp"}, /*required=*/true) == "affine")
    return affineGrid(n, n[0]);
  if (!n.require(n[0].rank() == 4 && n.needEqual(n[0].sizes()[1], 2),
                 "it needs a flow of (batch, 2, height, width)"))
    return {};
  auto moved = [&](int64_t coordinate) {
    Size size = n[0].sizes()[3 - coordinate];
    Expr flow = unstack(n[0], 1, coordinate);
    return normalized(flow + positions(n.b, size, 2 - coordinate, 3, n[0].dtype()), size);
  };
  return stack({moved(0), moved(1)}, 1);
}

template <bool isModulated>
InputNames listDeformableInputs(Settings &s) {
  InputNames names{"data", "offset", "weight"};
  if (isModulated)
    names.insert(names.begin() + 2, "mask");
  if (!s.flag("no_bias", false))
    names.push_back("bias");
  return names;
}

template <bool isModulated>
void constrainDeformable(PendingNode &n) {
  constrainConvolution(n, 2 + isModulated, /*isTransposed=*/false);
}

template <bool isModulated>
Results expandDeformable(Node &n) {
  Convolution c(n);
  int64_t parts = n.positive("num_deformable_group", 1), taps = product(c.taps);
  if (!n.require(c.rank() == 4 && c.channels == 1 && n.needElements(n[0]) &&
                     n.needMultiple(n[0].sizes()[1], parts),
                 "it needs NCHW data whose channels num_deformable_group divides"))
    return {};
  Expr filter = toFilter(n[2 + isModulated], c.channels);
  Sizes result = conv(toChannelsLast(n[0], c.channels), filter, c).sizes();
  if (n.b.failed())
    return {};
  if (!n.require(n.needShape(n[1], {result[0], parts * taps * 2, result[1], result[2]}),
                 "the offsets have shape " + n[1].sizes().str() +
                     ", which does not suit the result"))
    return {};
  auto along = [&](Expr at, const Size &size) {
    if (isModulated)
      return Taps::withZeros(at, size);
    Expr isAfterStart = at >= 0;
    return Taps::withEdges(at, size, isAfterStart & (at < n.number(size).like(at)));
  };
  Expr y = deformedConv(n[0], filter, n[1], isModulated ? n[2] : Expr(), parts, c, along);
  return fromChannelsLast(n.flag("no_bias", false) ? y : y + n[3 + isModulated], c.channels);
}

} // namespace

void addSamplingOperators(OperatorTable &table) {
  table.add({"BilinearSampler"}, {[](Node &n) { return sampleAt(n, n[1]); }, {"data", "grid"}});
  table.add({"GridGenerator"}, {expandGrid});
  table.add({"SpatialTransformer"},
            {[](Node &n) { return sampleAt(n, affineGrid(n, n[1])); }, {"data", "loc"}});
  table.add({"_contrib_DeformableConvolution"},
            {expandDeformable<false>, {}, constrainDeformable<false>, listDeformableInputs<false>});
  table.add({"_contrib_ModulatedDeformableConvolution"},
            {expandDeformable<true>, {}, constrainDeformable<true>, listDeformableInputs<true>});
}

} // namespace ingot::mxnet
