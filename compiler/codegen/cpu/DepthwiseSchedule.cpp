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

  bool permutesLanes() const {
    return g.channelsPerGroup() > 1 && g.featuresPerGroup() < b.target.getLanes(type);
  }

  /// For each lane, channel `k` of the group of its `feature`.
  Value readChannel(const Row &row, const Index &y, const Index &x, const Index &feature,
                    const Index &k) {
    int64_t channels = g.channelsPerGroup();
    if (!permutesLanes())
      return b.centre(
          b.read(op.getImage(), {row.image, y, x, feature / g.featuresPerGroup() * channels + k}),
          dtypeOf(op.getImage()), g.zeroPoint);
    Value all = b.read(op.getImage(), {row.image, y, x, feature});
    SmallVector<int32_t> sources;
    for (int64_t lane = 0; lane < cast<mlir::VectorType>(all.getType()).getNumElements(); ++lane)
      sources.push_back(static_cast<int32_t>(lane / channels * channels + k.constant().constant()));
    return permuteLanes(b, all, sources);
  }

  /// The CPU does not foresee loads that step from pixel to pixel.
  void prefetchNextRow(const Row &row, const Index &first, int64_t count, const Index &channel) {
    Value image = op.getImage();
    if (bytesOf(image.getType()).typical() <= b.target.getCacheBytes() ||
        g.featureCount() != g.channelCount() || !b.getPointer(image))
      return;
    // The registers of a block of pixels take turns to ask for the same stretch of the next row.
    int64_t lanes = b.target.getLanes(type);
    auto ask = [&](Value memory, DType stored, const Index &start, int64_t pixels) {
      for (int64_t i = 0; i < pixels * lanes; i += cacheLineBytes / byteSizeOf(stored))
        prefetch(b, b.addressOf(memory, stored, start + channel / lanes * (lanes * pixels) + i));
    };
    for (int64_t i = 0; i < g.strides[0]; ++i)
      ask(b.getPointer(image), dtypeOf(image),
          linearize({row.image, g.imagePosition(0, row.y + 1, Index(g.taps()[0] - 1)) - i,
                     first * g.strides[1], 0},
                    g.image),
          count * g.strides[1]);

    for (Value memory : frame.listStreams(op))
      ask(memory, f32, linearize({row.image, row.y + 1, first, 0}, g.features), count);
  }

  void buildPixels(const Row &row, const Index &first, int64_t count, bool checksBorders = false) {
    b.forVectors(type, g.featureCount(), [&](const Index &channel) {
      auto addTaps = [&](const Index &i, const Index &k, Values sums) {
        // Each input meets all its pixels at once, and so needs only one register.
        std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> readers;
        for (int64_t pixel = 0; pixel < count; ++pixel)
          for (int64_t j = 0; j < g.taps()[1]; ++j)
            readers[g.imagePosition(1, pixel, j)].emplace_back(pixel, j);
        for (const auto &[offset, products] : readers) {
          Index x = first * g.strides[1] + offset;
          if (isLess(x.max(), 0) || isAtMost(g.imageSize()[1], x.min()))
            continue;
          auto read = [&] { return readChannel(row, g.imagePosition(0, row.y, i), x, channel, k); };
          Value input =
              checksBorders ? b.guard(Bound{x, g.imageSize()[1]}, read, b.real(type, 0)) : read();
          for (auto [pixel, j] : products) {
            Value weight = b.convert(b.read(op.getFilter(), {i, j, k, channel}),
                                     dtypeOf(op.getFilter()), type);
            sums[pixel] = b.multiplyAdd(input, weight, sums[pixel]);
          }
        }
        return sums;
      };
      prefetchNextRow(row, first, count, channel);
      Values sums(count, b.real(type, 0));
      // A loop for each permutation keeps LLVM from holding all their inputs at once.
      int64_t apart = permutesLanes() ? g.channelsPerGroup() : 1;
      for (int64_t k = 0; k < apart; ++k) {
        sums = b.loop(row.firstTap, row.endTap, g.taps()[0], sums,
                      [&](const Index &i, ValueRange before) {
                        auto addChannel = [&](ArrayRef<Index> more, ValueRange carried) {
                          return addTaps(i, more[0] + k, carried);
                        };
                        return b.loops(g.channelsPerGroup() / apart, before, addChannel,
                                       /*mostWrittenOut=*/1);
                      });
      }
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
