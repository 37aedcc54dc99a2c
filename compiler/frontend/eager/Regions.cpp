#include "compiler/frontend/eager/Regions.h"

#include "ops/compose/Loops.h"
#include "ops/compose/Quantity.h"
#include "ops/compose/Sampling.h"

namespace ingot {

namespace {

/// Positions are [region, y, x, sample].
class RegionAligner {
public:
  RegionAligner(EagerNode &n, const RegionAlignment &how, Expr data, Expr regions, Expr numbers)
      : n(n), bins(how.bins), kind(how.kind), ratio(how.ratio),
        images(data.widened().moveAxis(1, 3)),
        image(n.checkedRows(numbers, data.sizes()[0], "its batch").alongAxis(0, 4)) {
    Expr corners = regions.widened() * how.scale - (how.isCentred ? 0.5 : 0);
    for (int64_t axis : {0, 1}) {
      starts[axis] = unstack(corners, 1, 1 - axis).alongAxis(0, 4);
      Expr extent = unstack(corners, 1, 3 - axis).alongAxis(0, 4) - starts[axis];
      binSizes[axis] =
          (how.isCentred ? extent : apply<MaxOp>(extent, 1)) / static_cast<double>(bins[axis]);
    }
  }

  Expr run() {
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
    return total.moveAxis(3, 1);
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
      Size size = images.sizes()[1 + axis];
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
    Sizes shape{image.count(), bins[0], bins[1], images.sizes()[3]};
    Loop loop(n.b, down * across, {}, n.limit(mostSamples, "its samples for a bin"),
              n.b.constant(images.dtype(), shape, kind == ReduceKind::Max ? -HUGE_VAL : 0));
    Expr before = loop.carried(0, shape);
    loop.repeat({}, combine(kind, before, takeSamples(loop.step().reshape({1, 1, 1, 1}), across)));
    return loop.carried(0, shape);
  }

  EagerNode &n;
  std::array<int64_t, 2> bins;
  ReduceKind kind;
  int64_t ratio;
  Expr images, image;
  /// Along y and along x, for each region.
  std::array<Expr, 2> starts, binSizes, grids;
};

} // namespace

Expr RegionAlignment::pool(EagerNode &n, Expr images, Expr regions, Expr numbers) const {
  if (!n.requireAtMost(1, images.sizes().takeBack(2).product(), "its image is empty"))
    return images;
  return RegionAligner(n, *this, images, regions, numbers).run().cast(images.dtype());
}

} // namespace ingot
