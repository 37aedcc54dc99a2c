#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/PointProducts.h"
#include "compiler/codegen/cpu/WinogradTransforms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

/// The filter's sizes, and how many of its groups make one batch of products.
struct FilterBundles {
  explicit FilterBundles(WinogradOp op)
      : axes(op.getAxes()), filter(shapeOf(op.getFilter())),
        parts(axes[0].parts() * axes[1].parts()), groupChannels(filter[3] / parts),
        groupFeatures(sizesOf(op).back().constant() / filter[1]),
        bundle(std::max<int64_t>(attr::tiling.get(op).getBlock()[1] / groupFeatures, 1)),
        channels(bundle * groupChannels) {}

  PointProducts::Layout layOut(WinogradOp op) const {
    Sizes result = sizesOf(op);
    return {{result[0], axes[0].countTiles(result[1]), axes[1].countTiles(result[2])},
            filter[1] / bundle,
            filter[0],
            parts * channels,
            filter[3],
            bundle * groupFeatures,
            /*streamsRows=*/false,
            attr::tiling.get(op).getBlock()[2]};
  }

  WinogradAxes axes;
  ArrayRef<int64_t> filter;
  int64_t parts, groupChannels, groupFeatures, bundle, channels;
};

class WinogradSchedule final : FilterBundles, PointProducts {
public:
  WinogradSchedule(const KernelFrame &frame, WinogradOp op)
      : FilterBundles(op), PointProducts(frame, op, layOut(op)), op(op),
        image(sizesOf(op.getImage())), result(sizesOf(op)) {}

  Workload build() {
    zeros = allocate(channels);
    b.forVectors(f32, channels, [&](const Index &c) { b.store(zeros, f32, c, b.real(f32, 0)); });
    corners = allocate(4 * blockSize.max());
    return buildBlocks();
  }

private:
  Value isWithin(const Index &index, const Size &extent) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, b.scalarOf(index), b.number(extent));
  }

  Values loadPoints(const Buffer &from, const Index &slot, const Index &first, int64_t count,
                    int64_t step, const Index &column) {
    return llvm::map_to_vector(
        sequence(0, count), [&](int64_t i) { return load(from, slot, first + i * step, column); });
  }

  void storePoints(const Buffer &to, const Index &slot, const Index &first, int64_t step,
                   const Index &column, ArrayRef<Value> values) {
    for (int64_t i = 0; i < std::ssize(values); ++i)
      store(to, slot, first + i * step, column, values[i]);
  }

  /// Applies `transform` down each column of points, in place.
  void transformDown(const Buffer &buffer, const Index &slot, const Index &first, int64_t width,
                     Values (*transform)(LoopBuilder &, const WinogradAxis &, ArrayRef<Value>)) {
    if (down.side == 1)
      return;
    b.loop(across.side, [&](const Index &j) {
      b.forVectors(f32, width, [&](const Index &c) {
        storePoints(
            buffer, slot, j, across.side, first + c,
            transform(b, down, loadPoints(buffer, slot, j, down.side, across.side, first + c)));
      });
    });
  }

  bool isCold(Value tensor) const {
    return bytesOf(tensor.getType()).typical() > b.target.getCacheBytes();
  }

  /// Where the tile's results begin, and the inputs of the tile that takes its slot next.
  void noteCorners(const Index &slot, ArrayRef<Index> at) {
    Index none;
    if (isCold(op))
      b.store(corners, i64, slot * 2,
              b.scalarOf(linearize(
                  {at[0], down.outputOf(at[1], none), across.outputOf(at[2], none), 0}, result)));
    Indices next = delinearize(b.clampBelow(firstTile + slot + blockSize, tiles), layout.grid);
    if (isCold(op.getImage()))
      b.store(corners, i64, slot * 2 + 1,
              b.scalarOf(linearize({next[0], down.inputOf(next[1], none, none),
                                    across.inputOf(next[2], none, none), 0},
                                   image)));
  }

  /// The transforms would wait for memory, which the products leave idle. So the product of each
  /// point asks for one pixel of the results and of the next inputs, and each panel for a part of
  /// it.
  void prefetchPixels(const Index &slot, const Index &point, const Index &feature, int64_t width) {
    auto ask = [&](Value memory, int64_t which, const Index &offset, int64_t count) {
      Value corner =
          offsetPointer(b, memory, b.getF32Type(), b.load(corners, i64, slot * 2 + which));
      for (int64_t i = 0; i < count; i += cacheLineBytes / byteSizeOf(f32))
        prefetch(b, b.addressOf(corner, f32, offset + i));
    };
    Index i = point / across.side, j = point % across.side;
    if (isCold(op)) {
      Index pixel = b.clampBelow(i, down.tile) * down.gap() * result[2] +
                    b.clampBelow(j, across.tile) * across.gap();
      for (Value memory : frame.listStreams(op))
        ask(memory, 0, pixel * result[3] + batch * layout.columns + feature, width);
    }
    if (isCold(op.getImage()) && parts == 1 && layout.batches == 1)
      ask(b.getPointer(op.getImage()), 1,
          (i * down.gap() * image[2] + j * across.gap()) * image[3] +
              feature * channels / layout.columns,
          std::min<int64_t>(ceilDiv(width * channels, layout.columns), 4 * width));
  }

  void transformInput(const Index &slot, ArrayRef<Index> at) override {
    noteCorners(slot, at);
    Sizes rows{down.side, down.parts(), across.parts()};
    b.loops(rows, {}, [&](ArrayRef<Index> row, ValueRange) {
      Index y = down.inputOf(at[1], row[1], row[0]);
      Values pixels;
      for (int64_t j = 0; j < across.side; ++j) {
        Index x = across.inputOf(at[2], row[2], Index(j));
        Value isInside = arith::AndIOp::create(b, isWithin(y, image[1]), isWithin(x, image[2]));
        Value pixel = b.addressOf(b.getPointer(op.getImage()), f32,
                                  linearize({at[0], y, x, batch * channels}, image));
        pixels.push_back(b.select(isInside, pixel, zeros));
      }
      b.forVectors(f32, channels, [&](const Index &c) {
        auto line = llvm::map_to_vector(pixels, [&](Value pixel) { return b.load(pixel, f32, c); });
        storePoints(inputs, slot, row[0] * across.side, 1,
                    (row[1] * across.parts() + row[2]) * channels + c,
                    transformInputs(b, across, line));
      });
      return Values();
    });
    transformDown(inputs, slot, 0, layout.inputs, transformInputs);
  }

  void multiply(const Index &firstShare, Value endShare) override {
    Value weights = b.getPointer(op.getFilter());
    // A bundle of groups is a single share.
    int64_t panels = bundle * filter[2],
            perShare = bundle > 1 ? panels : ceilDiv(shareWidth, registers.columns);
    Value first = b.scalarOf(firstShare * perShare);
    Value end = b.combine(ReduceKind::Min, i64,
                          arith::MulIOp::create(b, endShare, b.number(perShare)), b.number(panels));
    auto startOf = [&](const Index &point, const Index &panel) {
      return ((point * filter[1] + batch * bundle) * filter[2] + panel) *
             (layout.depth * registers.columns);
    };
    b.loop(layout.points, [&](const Index &point) {
      b.loop(first, end, panels, [&](const Index &panel) {
        Value isLast = b.compare(Predicate::Eq, i64, b.scalarOf(panel + 1), end);
        Index next = b.bind(b.select(isLast, b.scalarOf(startOf(point + 1, firstShare * perShare)),
                                     b.scalarOf(startOf(point, panel + 1))),
                            product(filter));
        Index group = panel / filter[2];
        auto input = [&](const Index &k) {
          return k / groupChannels * channels + group * groupChannels + k % groupChannels;
        };
        auto weight = [&](const Index &k, const Index &column) {
          return b.load(weights, f32, startOf(point, panel) + k * registers.columns + column);
        };
        auto prefetch = [&](const Index &pass, const TileStep &now) {
          prefetchShare(b, weights, f32, next, layout.depth, registers.columns, pass, passes(),
                        now);
        };
        Sizes depth = bundle > 1 ? Sizes{parts, groupChannels} : Sizes(layout.depth);
        b.forBlock(panel % filter[2], groupFeatures, registers.columns,
                   [&](const Index &within, int64_t columns) {
                     Index column = group * groupFeatures + within;
                     auto beforeSums = [&](const Index &slot) {
                       prefetchPixels(slot, point, column, columns);
                     };
                     multiplyPanel(
                         {point, column, columns, depth, input, weight, prefetch, beforeSums});
                   });
      });
    });
  }

  /// Runs `body` unless `position` is past `extent`.
  void ifBelow(const Index &position, const Size &extent, function_ref<void()> body) {
    if (isLess(position.max(), extent))
      body();
    else
      b.branch(b.isBelow(position, extent), body);
  }

  void transformOutput(const Index &slot, ArrayRef<Index> at, const Index &firstFeature,
                       int64_t width) override {
    transformDown(products, slot, firstFeature, width, transformOutputs);
    b.loop(down.tile, [&](const Index &i) {
      ifBelow(down.outputOf(at[1], i), result[1], [&] {
        Index y = b.bind(b.scalarOf(down.outputOf(at[1], i)), result[1]);
        auto finishRow = [&](const Index &firstX, int64_t pixels) {
          b.forVectors(f32, width, [&](const Index &f) {
            Values row = transformOutputs(
                b, across,
                loadPoints(products, slot, i * across.side, across.side, 1, firstFeature + f));
            for (int64_t j = 0; j < pixels; ++j) {
              Index x = firstX + j * across.gap();
              ifBelow(x, result[2], [&] {
                frame.finish(op, {at[0], y, x, batch * layout.columns + firstFeature + f}, row[j]);
              });
            }
          });
        };
        if (across.gap() == 1 && (result[2] % across.tile).isFixed())
          b.forBlock(at[2], result[2], across.tile, finishRow);
        else
          finishRow(across.outputOf(at[2], Index(0)), across.tile);
      });
    });
  }

  WinogradOp op;
  WinogradAxis down = axes[0], across = axes[1];
  Sizes image, result;
  /// Read in place of the padding.
  Value zeros;
  /// Two positions for each slot.
  Value corners;
};

} // namespace

Workload scheduleWinograd(const KernelFrame &frame, WinogradOp op) {
  return WinogradSchedule(frame, op).build();
}

} // namespace ingot::cpu
