// Operators of detectors that read an image between its pixels.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Convolution.h"
#include "ops/compose/Loops.h"
#include "ops/compose/Quantity.h"
#include "ops/compose/Sampling.h"

namespace ingot::onnx {
namespace {

/// Positions are [region, y, x, sample].
class RegionAligner {
public:
  explicit RegionAligner(Node &n)
      : n(n), bins{n.positive("output_height"), n.positive("output_width")},
        kind(n.choice("mode", {"avg", "max"}) == "max" ? ReduceKind::Max : ReduceKind::Sum),
        images(n[0].widened().moveAxis(1, 3)),
        image(n.checkedRows(n.indices(2), n[0].sizes()[0], "its batch").alongAxis(0, 4)) {
    bool isCentred = n.opset >= 16 && n.choice("coordinate_transformation_mode",
                                               {"half_pixel", "output_half_pixel"}) == "half_pixel";
    Expr corners = n[1].widened() * n.real("spatial_scale", 1) - (isCentred ? 0.5 : 0);
    for (int64_t axis : {0, 1}) {
      starts[axis] = unstack(corners, 1, 1 - axis).alongAxis(0, 4);
      Expr extent = unstack(corners, 1, 3 - axis).alongAxis(0, 4) - starts[axis];
      binSizes[axis] =
          (isCentred ? extent : apply<MaxOp>(extent, 1)) / static_cast<double>(bins[axis]);
    }
  }

  Expr run() {
    int64_t ratio = n.integer("sampling_ratio") > 0 ? n.positive("sampling_ratio") : 0;
    for (int64_t axis : {0, 1})
      grids[axis] =
          ratio > 0 ? binSizes[axis].filled(static_cast<double>(ratio)) : ceiling(binSizes[axis]);
    Expr total = ratio > 0 ? takeSamples(positions(n.b, ratio * ratio, 3, 4),
                                         n.b.constant(DType::I64, {}, Size(ratio)))
                           : takeAllSamples();
    if (kind == ReduceKind::Sum)
      total = total / apply<MaxOp>(grids[0] * grids[1], 1);
    else if (ratio == 0)
      total = select((grids[0] > 0) & (grids[1] > 0), total, 0);
    return total.moveAxis(3, 1).cast(n[0].dtype());
  }

private:
  /// Those of these numbers in a grid that is `across` wide, as [region, y, x, channel].
  Expr takeSamples(Expr numbers, Expr across) {
    std::array<Expr, 2> places{numbers / across, apply<ModOp>(numbers, across)};
    std::array<Taps, 2> taps;
    Expr counts = n.b.constant(DType::Bool, {}, 1);
    for (int64_t axis : {0, 1}) {
      DType type = images.dtype();
      Expr place = places[axis].cast(type);
      Expr bin = starts[axis] + positions(n.b, bins[axis], 1 + axis, 4, type) * binSizes[axis];
      Expr at = bin + (place + 0.5) * binSizes[axis] / grids[axis];
      Size size = n[0].sizes()[2 + axis];
      Expr isOwn = place < grids[axis], isAfterStart = at >= -1;
      taps[axis] =
          Taps::withEdges(at, size, isOwn & isAfterStart & (at <= Quantity(n.b, size).like(at)));
      counts = counts & isOwn;
    }
    Expr samples = interpolate(images, image, taps[0], taps[1], kind);
    if (kind == ReduceKind::Max)
      samples = select(insertAxis(counts, 4), samples, -HUGE_VAL);
    return unstack(samples.reduce(kind, 3), 3, 0);
  }

  /// Each region has as many as its bins have pixels, so a loop takes one of each at a time.
  Expr takeAllSamples() {
    constexpr int64_t mostSamples = 1 << 20;
    auto largest = [&](Expr grid) {
      return apply<MaxOp>(grid.reduce(ReduceKind::Max, sequence(0, 4)), 1)
          .cast(DType::I64)
          .reshape({});
    };
    Expr down = largest(grids[0]), across = largest(grids[1]);
    if (!n.require(mayLoop(n.b), "with gradients or on a GPU, it needs a sampling_ratio"))
      return images;
    Sizes shape{n[1].sizes()[0], bins[0], bins[1], n[0].sizes()[1]};
    Loop loop(n.b, down * across, {}, n.limit(mostSamples, "its samples for a bin"),
              n.b.constant(images.dtype(), shape, kind == ReduceKind::Max ? -HUGE_VAL : 0));
    Expr before = loop.carried(0, shape);
    loop.repeat({}, combine(kind, before, takeSamples(loop.step().reshape({1, 1, 1, 1}), across)));
    return loop.carried(0, shape);
  }

  Node &n;
  std::array<int64_t, 2> bins;
  ReduceKind kind;
  Expr images, image;
  /// Along y and along x, for each region.
  std::array<Expr, 2> starts, binSizes, grids;
};

Results expandRoiAlign(Node &n) {
  if (!n.hasRank(0, 4) || !n.hasRank(1, 2) || !n.hasShape(1, {n[1].sizes()[0], 4}) ||
      !n.hasShape(2, n[1].sizes()[0]) ||
      !n.requireAtMost(1, n[0].sizes().takeBack(2).product(), "its image is empty"))
    return {};
  return RegionAligner(n).run();
}

Results expandDeformConv(Node &n) {
  enum : uint8_t { Image, Weight, Offsets, Bias, Mask };
  if (!n.hasRank(Image, 4) || !n.hasRank(Weight, 4) || !n.hasRank(Offsets, 4))
    return {};
  int64_t parts = n.positive("offset_group");
  Shape pads = n.sizes("pads", 4, 0);
  ConvWindow window{n.sizes("strides", 2, 1),
                    n.sizes("dilations", 2, 1),
                    {pads[0], pads[1]},
                    {pads[2], pads[3]},
                    n.positive("group")};
  Expr filter = toFilter(n[Weight], 1);
  Sizes result = conv(n[Image].moveAxis(1, 3), filter, window).sizes();
  Size moved = parts * n[Weight].sizes().takeBack(2).product();
  if (!n.ok() ||
      !n.requireEqual(n[Image].sizes()[1] % parts, 0, "offset_group must divide the channels") ||
      !n.hasShape(Offsets, {result[0], 2 * moved, result[1], result[2]}) ||
      !n.hasShape(Mask, {result[0], moved, result[1], result[2]}) || !n.hasShape(Bias, result[3]))
    return {};
  Expr y = deformedConv(n[Image], filter, n[Offsets], n[Mask], parts, window, Taps::withZeros);
  return (n[Bias] ? y + n[Bias] : y).moveAxis(3, 1);
}

} // namespace

void addRegionOperators(OperatorTable &table) {
  table.add("RoiAlign", expandRoiAlign);
  table.add("DeformConv", expandDeformConv);
}

} // namespace ingot::onnx
