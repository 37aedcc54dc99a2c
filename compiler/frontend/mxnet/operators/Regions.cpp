// Pooling over regions of interest. A region is an image's number and two corners.

#include "compiler/frontend/mxnet/operators/Box.h"
#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Sampling.h"

#include <cmath>

namespace ingot::mxnet {
namespace {

/// Its tensors are [regions, bins, anything].
class Regions {
public:
  Regions(Node &n, Shape bins) : n(n), bins(std::move(bins)) {
    if (!n.require(n[0].rank() == 4 && n.needElements(n[0]) && n[1].rank() == 2 &&
                       n.needEqual(n[1].sizes()[1], 5) && isValidShape(this->bins),
                   "it needs data of 4 axes and regions of (count, 5)"))
      return;
    count = n[1].sizes()[0];
    Expr given = apply<StopGradientOp>(n[1].conform({count, 5})).reshape({count, 1, 1, 5});
    image = unstack(given, 3, 0).cast(DType::I64);
    corners = splitFour(given, 1);
  }

  Size size(int64_t axis) const { return n[0].sizes()[2 + axis]; }
  /// `axis` is 0 for rows.
  Expr start(int64_t axis) const { return corners[1 - axis]; }
  Expr end(int64_t axis) const { return corners[3 - axis]; }
  Expr bin(int64_t axis) const { return positions(n.b, bins[axis], 1, 3, n[1].dtype()); }
  Expr pixel(int64_t axis) const { return positions(n.b, size(axis), 2, 3, n[1].dtype()); }

  Expr isBetween(int64_t axis, Expr first, Expr beyond) const {
    Expr hasBegun = pixel(axis) >= first;
    return hasBegun & (pixel(axis) < beyond);
  }

  /// Spreads what holds for the rows of one image over those of all.
  Expr overAllImages(Expr byRow) const {
    Size images = n[0].sizes()[0];
    Expr isOwn = equal(insertAxis(image, 3), positions(n.b, images, 2, 4));
    return select(isOwn, insertAxis(byRow, 2), 0).reshape({count, bins[0], images * size(0)});
  }

  /// Sums with a weight for each pixel of each bin, one axis after the other. Channels-last.
  Expr weigh(Expr rows, Expr columns) const {
    Size channels = n[0].sizes()[1], allRows = n[0].sizes()[0] * size(0);
    Expr pixels = n[0].moveAxis(1, 3).reshape({allRows, size(1) * channels});
    Expr bands = matmul(overAllImages(rows).reshape({count * bins[0], allRows}), pixels);
    Expr across = insertAxis(columns, 1).broadcast({count, bins[0], bins[1], size(1)});
    return matmul(across, bands.reshape({count, bins[0], size(1), channels}));
  }

  /// Each bin keeps its own `outputs` of the channels, which come in a square of `groups`.
  Expr keepOwnChannels(Expr pooled, const Size &outputs, ArrayRef<int64_t> groups) const {
    if (!n.require(isValidShape({outputs.max(), groups[0], groups[1]}) &&
                       n.needEqual(n[0].sizes()[1], outputs * product(groups)),
                   "the data's channels are not a whole number for each bin"))
      return pooled;
    auto group = [&](int64_t axis) {
      return positions(n.b, bins[axis], 1 + axis, 4) * static_cast<double>(groups[axis]) /
             static_cast<double>(bins[axis]);
    };
    Expr first = positions(n.b, outputs, 3, 4) * static_cast<double>(groups[0]);
    first = (first + group(0)) * static_cast<double>(groups[1]);
    return takeAlong(pooled, (first + group(1)).broadcast({count, bins[0], bins[1], outputs}), 3);
  }

  Node &n;
  Shape bins;
  Size count;
  Expr image;
  std::array<Expr, 4> corners;
};

/// The taps of `samples` points in each bin. With `ratio` 0 a bin has one point for each pixel that
/// it spans, and these are the first that may lie in the image.
Taps alignedTaps(const Regions &regions, int64_t axis, int64_t ratio, const Size &samples) {
  Node &n = regions.n;
  bool isAligned = n.flag("aligned", false);
  double scale = n.real("spatial_scale"), shift = isAligned ? 0.5 : 0;
  Expr start = regions.start(axis) * scale - shift,
       extent = regions.end(axis) * scale - shift - start;
  Expr binSize =
      (isAligned ? extent : apply<MaxOp>(extent, 1)) / static_cast<double>(regions.bins[axis]);
  Expr binStart = start + regions.bin(axis) * binSize;
  Expr points =
      ratio > 0 ? binSize.filled(static_cast<double>(ratio)) : apply<MaxOp>(ceiling(binSize), 1);
  Expr point = positions(n.b, samples, 2, 3, n[1].dtype());
  if (ratio == 0)
    point = point + apply<ReluOp>(
                        apply<FloorOp>((-1 - binStart) * points / apply<MaxOp>(binSize, 0.5) - 1));
  Expr at = binStart + (point + 0.5) * binSize / points;
  Expr isInside = equal(at, clamp(at, -1, n.number(regions.size(axis)).like(at)));
  isInside = isInside & (point < points);
  Taps taps = Taps::withEdges(at, regions.size(axis), isInside & (regions.image >= 0));
  for (Expr &weight : taps.weights)
    weight = weight / points;
  return taps;
}

Expr alignByPoints(const Regions &regions, int64_t ratio) {
  // Points are [regions, row, column, point down, point across].
  auto tapsAlong = [&](int64_t axis) {
    Taps taps = alignedTaps(regions, axis, ratio, ratio);
    Sizes shape{regions.count, 1, 1, 1, 1};
    shape[1 + axis] = regions.bins[axis];
    shape[3 + axis] = ratio;
    for (Expr &part : llvm::concat<Expr>(taps.pixels, taps.weights))
      part = part.reshape(shape);
    return taps;
  };
  Node &n = regions.n;
  Taps rows = tapsAlong(0), columns = tapsAlong(1);
  Expr images = n[0].moveAxis(1, 3);
  return interpolate(images, regions.image.alongAxis(0, 5), rows, columns)
      .sum({3, 4})
      .reshape(Sizes::join({regions.count, regions.bins, n[0].sizes()[1]}));
}

/// The number of points depends on the data, so they become a weight for each pixel.
Expr alignByWeights(const Regions &regions) {
  auto weightsAlong = [&](int64_t axis) {
    // Points are at least half a pixel apart.
    Taps taps = alignedTaps(regions, axis, 0, 2 * regions.size(axis) + 6);
    Expr pixel = positions(regions.n.b, regions.size(axis), 3, 4), total;
    for (auto [tap, weight] : llvm::zip(taps.pixels, taps.weights)) {
      Expr isHit = equal(insertAxis(tap, 3), pixel),
           share = select(isHit, insertAxis(weight, 3), 0);
      total = total ? total + share : share;
    }
    return unstack(total.sum(2), 2, 0);
  };
  Expr rows = weightsAlong(0);
  return regions.weigh(rows, weightsAlong(1));
}

Shape readBins(Node &n) {
  n.require(n.has("pooled_size"), "the attribute pooled_size is missing");
  return n.sizes("pooled_size", 2, 1);
}

Results expandAlign(Node &n) {
  Regions regions(n, readBins(n));
  int64_t ratio = n.integer("sample_ratio", -1);
  if (!n.ok())
    return {};
  Expr y = ratio > 0 ? alignByPoints(regions, ratio) : alignByWeights(regions);
  if (n.flag("position_sensitive", false))
    y = regions.keepOwnChannels(y, n[0].sizes()[1] / product(regions.bins), regions.bins);
  return n.ok() ? y.moveAxis(3, 1) : Results();
}

Results expandMaxPooling(Node &n) {
  Regions regions(n, readBins(n));
  double scale = n.real("spatial_scale");
  if (!n.ok())
    return {};
  auto covers = [&](int64_t axis) {
    Expr start = rounded(regions.start(axis) * scale), bin = regions.bin(axis);
    Expr binSize = apply<MaxOp>(rounded(regions.end(axis) * scale) - start + 1, 1) /
                   static_cast<double>(regions.bins[axis]);
    Expr first = apply<FloorOp>(bin * binSize) + start;
    return regions.isBetween(axis, first, ceiling((bin + 1) * binSize) + start);
  };
  auto largest = [&](Expr isCovered, Expr values, int64_t axis) {
    Expr candidates = select(isCovered, values, -HUGE_VAL);
    return unstack(n.b.create<ReduceOp>(ReduceKind::Max, candidates, axis, /*first_wins=*/true),
                   axis, 0);
  };
  Size count = regions.count, channels = n[0].sizes()[1], rows = n[0].sizes()[0] * regions.size(0);
  Expr pixels = n[0].moveAxis(1, 3).reshape({rows, regions.size(1), channels});
  Expr strips =
      largest(covers(1).reshape({count, 1, regions.bins[1], 1, regions.size(1), 1}), pixels, 4);
  Expr y = largest(regions.overAllImages(covers(0)).reshape({count, regions.bins[0], 1, rows, 1}),
                   strips, 3);
  return select(equal(y, -HUGE_VAL), 0, y).moveAxis(3, 1);
}

Results expandPositionSensitive(Node &n) {
  int64_t side = n.positive("pooled_size"), groups = n.integer("group_size", 0);
  double scale = n.real("spatial_scale");
  Regions regions(n, {side, side});
  if (!n.ok())
    return {};
  auto weightsAlong = [&](int64_t axis) {
    Expr start = rounded(regions.start(axis)) * scale, bin = regions.bin(axis);
    Expr binSize = apply<MaxOp>((rounded(regions.end(axis)) + 1) * scale - start, 0.1) /
                   static_cast<double>(side);
    Expr first = apply<FloorOp>(bin * binSize + start);
    Expr covered =
        regions.isBetween(axis, first, ceiling((bin + 1) * binSize + start)).cast(n[0].dtype());
    return covered / apply<MaxOp>(covered.sum(2), 1);
  };
  Expr rows = weightsAlong(0), pooled = regions.weigh(rows, weightsAlong(1));
  Expr y = regions.keepOwnChannels(pooled, n.positive("output_dim"),
                                   Shape(2, groups > 0 ? groups : side));
  return n.ok() ? y.moveAxis(3, 1) : Results();
}

InputNames listDeformablePoolingInputs(Settings &s) {
  return s.flag("no_trans", false) ? InputNames{"data", "rois"}
                                   : InputNames{"data", "rois", "trans"};
}

/// Each bin moves by a learnt share of its region. Points are [regions, output, row, column, point
/// down, point across].
Results expandDeformablePooling(Node &n) {
  int64_t side = n.positive("pooled_size"), groups = n.positive("group_size"),
          outputs = n.positive("output_dim");
  int64_t points = n.positive("sample_per_part", 1), parts = n.integer("part_size", 0);
  parts = parts > 0 ? parts : side;
  Regions regions(n, {side, side});
  int64_t classes = n.inputCount() == 3 && n[2].rank() == 4
                        ? n.b.fixed(n[2].sizes()[1], "the number of classes") / 2
                        : 1;
  if (!n.require(
          n.ok() && isValidShape({outputs, groups, groups}) &&
              n.needEqual(n[0].sizes()[1], outputs * groups * groups) && classes > 0 &&
              outputs % classes == 0 &&
              (n.inputCount() == 2 ||
               n.needShape(n[2], {regions.count, 2 * classes, parts, parts})),
          "the data's channels or the offsets do not suit output_dim, group_size and part_size"))
    return {};
  auto scaled = [&](int64_t count, int64_t to) {
    return n.b.iota(count) * static_cast<double>(to) / static_cast<double>(count);
  };
  double scale = n.real("spatial_scale");
  Expr isInside = n.b.constant(DType::Bool, {}, 1);
  auto tapsAlong = [&](int64_t axis) {
    Expr start = (rounded(regions.start(axis)) * scale - 0.5).alongAxis(0, 6);
    Expr extent =
        apply<MaxOp>(((rounded(regions.end(axis)) + 1) * scale - 0.5).alongAxis(0, 6) - start, 0.1);
    Expr binSize = extent / static_cast<double>(side);
    Expr at = positions(n.b, side, 2 + axis, 6, n[1].dtype()) * binSize + start;
    if (n.inputCount() == 3) {
      Expr shift = take(n[2].sliceAxis(1, 1 - axis, classes, 2), scaled(outputs, classes), 1);
      for (int64_t along : {2, 3})
        shift = take(shift, scaled(side, parts), along);
      at = at + insertAxis(insertAxis(shift, 4), 5) * n.real("trans_std", 0) * extent;
    }
    Expr point = positions(n.b, points, 4 + axis, 6, n[1].dtype());
    at = at + point * (binSize / static_cast<double>(points));
    isInside = isInside & equal(at, clamp(at, -0.5, (n.number(regions.size(axis)) - 0.5).like(at)));
    return Taps::withEdges(at, regions.size(axis));
  };
  Taps rows = tapsAlong(0), columns = tapsAlong(1);
  Expr plane = regions.image.alongAxis(0, 6) * static_cast<double>(outputs);
  plane = plane + positions(n.b, outputs, 1, 6);
  for (int64_t axis : {2, 3}) {
    plane = plane * static_cast<double>(groups);
    plane = plane + scaled(side, groups).alongAxis(axis, 6);
  }
  Expr planes =
      n[0].reshape({n[0].sizes().takeFront(2).product(), regions.size(0), regions.size(1), 1});
  Expr total =
      select(isInside, unstack(interpolate(planes, plane, rows, columns), 6, 0), 0).sum({4, 5});
  Expr count = isInside.cast(n[0].dtype()).sum({4, 5});
  return (total / apply<MaxOp>(count, 1)).reshape({regions.count, outputs, side, side});
}

} // namespace

void addRegionOperators(OperatorTable &table) {
  table.add({"_contrib_ROIAlign"}, {expandAlign, {"data", "rois"}});
  table.add({"ROIPooling", "_npx_roi_pooling"}, {expandMaxPooling, {"data", "rois"}});
  table.add({"_contrib_DeformablePSROIPooling"},
            {.expand = expandDeformablePooling, .listInputs = listDeformablePoolingInputs});
  table.add({"_contrib_PSROIPooling"}, {expandPositionSensitive, {"data", "rois"}});
}

} // namespace ingot::mxnet
