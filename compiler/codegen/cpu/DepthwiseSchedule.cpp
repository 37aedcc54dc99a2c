// Depthwise convolution, and that of narrow groups: features across the lanes, and a few
// neighbouring pixels in registers so that they share their loads.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "compiler/codegen/cpu/TileLoop.h"

namespace ingot::cpu {
namespace {

class DepthwiseSchedule {
public:
  DepthwiseSchedule(const KernelFrame &frame, ConvOp op)
      : frame(frame), b(frame.b), op(op), g(op.getGeometry()), type(dtypeOf(op.getType())) {}

  /// A unit is one row of the result.
  Workload build() {
    Sizes rows = g.features.takeFront(2);
    b.loop(frame.begin, frame.end, rows.product(), [&](const Index &unit) {
      Row row = describeRow(b.materialize(delinearize(unit, rows), rows));
      if (g.imageSize()[1].isFixed())
        buildFixedRow(row);
      else
        buildVaryingRow(row);
    });
    Size width = g.featureSize()[1];
    int64_t vectors = width.typical() * ceilDiv(g.featureCount(), b.target.getLanes(type));
    return Workload::of(rows.product(),
                        static_cast<double>(vectors * product(g.taps()) * g.channelsPerGroup()),
                        width);
  }

private:
  struct Row {
    Index image, y;
    /// The rows of the filter that do not lie in the padding.
    Value firstTap, endTap;
  };

  Row describeRow(ArrayRef<Index> at) {
    auto firstTapAtOrAfter = [&](const Size &y) {
      int64_t dilation = g.dilations[0];
      Value tap = b.scalarOf((y + dilation - 1 - g.imagePosition(0, at[1], Index(0))) / dilation);
      return b.combine(ReduceKind::Min, DType::I64,
                       b.combine(ReduceKind::Max, DType::I64, tap, b.number(0)),
                       b.number(g.taps()[0]));
    };
    return {at[0], at[1], firstTapAtOrAfter(0), firstTapAtOrAfter(g.imageSize()[0])};
  }

  void buildFixedRow(const Row &row) {
    int64_t width = g.featureSize()[1].constant(), pixels = RegisterTile::of(op).rows;
    auto isInterior = [&](int64_t x) {
      return x + pixels <= width && g.imagePosition<int64_t>(1, x, 0) >= 0 &&
             g.imagePosition(1, x + pixels - 1, g.taps()[1] - 1) < g.imageSize()[1].constant();
    };
    for (int64_t x = 0; x < width;) {
      int64_t blocks = 0;
      while (isInterior(x + blocks * pixels))
        ++blocks;
      // At a border the position is a constant, and the taps in the padding drop out.
      blocks = std::max<int64_t>(blocks, 1);
      b.loop(blocks, [&](const Index &block) {
        buildPixels(row, block * pixels + x, std::min(pixels, width - x));
      });
      x += blocks * pixels;
    }
  }

  void buildVaryingRow(const Row &row) {
    int64_t pixels = RegisterTile::of(op).rows;
    b.loop(ceilDiv(g.featureSize()[1], pixels), [&](const Index &block) {
      Index first = block * pixels, last = first + (pixels - 1);
      Value startsInside = b.isBelow(-1 - g.imagePosition(1, first, Index(0)), 0);
      Value endsInside =
          b.isBelow(g.imagePosition(1, last, Index(g.taps()[1] - 1)), g.imageSize()[1]);
      b.branch(
          arith::AndIOp::create(b, startsInside, endsInside),
          [&] { buildPixels(row, first, pixels); },
          [&] { buildPixels(row, first, pixels, /*checksBorders=*/true); });
    });
  }

  /// For each lane, channel `k` of the group of its `feature`.
  Value readChannel(const Row &row, const Index &y, const Index &x, const Index &feature,
                    int64_t k) {
    int64_t channels = g.channelsPerGroup();
    if (channels == 1)
      return b.centre(b.read(op.getImage(), {row.image, y, x, feature / g.featuresPerGroup()}),
                      dtypeOf(op.getImage()), g.zeroPoint);
    Value all = b.read(op.getImage(), {row.image, y, x, feature});
    SmallVector<int32_t> sources;
    for (int64_t lane = 0; lane < cast<mlir::VectorType>(all.getType()).getNumElements(); ++lane)
      sources.push_back(static_cast<int32_t>(lane / channels * channels + k));
    return permuteLanes(b, all, sources);
  }

  void buildPixels(const Row &row, const Index &first, int64_t count, bool checksBorders = false) {
    b.forVectors(type, g.featureCount(), [&](const Index &channel) {
      auto addTaps = [&](const Index &i, int64_t k, Values &sums) {
        std::map<Index, Value> inputs;
        for (int64_t pixel = 0; pixel < count; ++pixel) {
          for (int64_t j = 0; j < g.taps()[1]; ++j) {
            Index x = g.imagePosition(1, first + pixel, Index(j));
            if (isLess(x.max(), 0) || isAtMost(g.imageSize()[1], x.min()))
              continue;
            auto read = [&] {
              return readChannel(row, g.imagePosition(0, row.y, i), x, channel, k);
            };
            Value &input = inputs[x];
            if (!input)
              input = checksBorders ? b.guard(Bound{x, g.imageSize()[1]}, read, b.real(type, 0))
                                    : read();
            Value weight = b.convert(b.read(op.getFilter(), {i, j, k, channel}),
                                     dtypeOf(op.getFilter()), type);
            sums[pixel] = b.multiplyAdd(input, weight, sums[pixel]);
          }
        }
      };
      auto addTapRow = [&](const Index &i, ValueRange carried) {
        Values sums = carried;
        for (int64_t k = 0; k < g.channelsPerGroup(); ++k)
          addTaps(i, k, sums);
        return sums;
      };
      Values sums =
          b.loop(row.firstTap, row.endTap, g.taps()[0], Values(count, b.real(type, 0)), addTapRow);
      for (int64_t pixel = 0; pixel < count; ++pixel) {
        Indices at{row.image, row.y, first + pixel, channel};
        auto store = [&] {
          b.provide(op, at, b.round(sums[pixel], type));
          frame.storeResults(at, g.features);
        };
        if (checksBorders)
          b.branch(b.isBelow(first + pixel, g.featureSize()[1]), store);
        else
          store();
      }
    });
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  ConvOp op;
  ConvGeometry g;
  DType type;
};

} // namespace

Workload scheduleDepthwise(const KernelFrame &frame, ConvOp op) {
  return DepthwiseSchedule(frame, op).build();
}

} // namespace ingot::cpu
