#include "compiler/codegen/cpu/Schedule.h"
#include "compiler/codegen/cpu/TileLoop.h"
#include "compiler/codegen/cpu/WinogradTransforms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

/// Works on one block of tiles at a time, in the thread's scratch memory:
///   zeros    [channels], read in place of the padding
///   inputs   [tiles, side, side, channels]
///   products [tiles, side, side, features of a group]
class WinogradSchedule {
public:
  WinogradSchedule(const KernelFrame &frame, WinogradOp op)
      : frame(frame), b(frame.b), op(op), image(sizesOf(op.getImage())), result(sizesOf(op)),
        tile(op.getTileAttr().getInt()), side(op.getSideAttr().getInt()),
        channels(image.back().constant()), features(result.back().constant()),
        transforms(tile, side), registers(RegisterTile::of(op)),
        grid{result[0], ceilDiv(result[1], tile), ceilDiv(result[2], tile)}, tiles(grid.product()),
        blockSize(chooseBlockSize()), blocks(ceilDiv(tiles, blockSize)),
        groupWidth(attr::tiling.get(op).getBlock()[1]), groups(ceilDiv(features, groupWidth)) {}

  Workload build() {
    zeros = frame.scratch;
    int64_t inputsStart = roundUp(channels, line);
    int64_t productsStart = inputsStart + largestBlock() * tileStride(channels);
    inputs = b.addressOf(zeros, f32, inputsStart);
    products = b.addressOf(zeros, f32, productsStart);
    b.forVectors(f32, channels, [&](const Index &c) { b.store(zeros, f32, c, b.real(f32, 0)); });

    b.loop(frame.begin, frame.end, blocks * groups, [&](const Index &unit) {
      Index firstTile = unit / groups * blockSize;
      Value count = b.combine(ReduceKind::Min, DType::I64, b.scalarOf(tiles - firstTile),
                              b.number(blockSize));
      Value isNewBlock = arith::OrIOp::create(b, equal(b.scalarOf(unit), frame.begin),
                                              equal(b.scalarOf(unit % groups), b.number(0)));
      b.branch(isNewBlock, [&] {
        forTiles(firstTile, count,
                 [&](const Index &slot, ArrayRef<Index> at) { transformInput(slot, at); });
      });
      b.forBlock(unit % groups, features, groupWidth, [&](const Index &first, int64_t width) {
        multiply(count, first, width);
        forTiles(firstTile, count, [&](const Index &slot, ArrayRef<Index> at) {
          transformOutput(slot, at, first, width);
        });
      });
    });

    Workload workload =
        Workload::of(blocks * groups, registers.cycles(blockSize, groupWidth, f32, b.target) *
                                          static_cast<double>(side * side * channels));
    workload.scratchBytes =
        (productsStart + largestBlock() * tileStride(groupWidth)) * byteSizeOf(f32);
    return workload;
  }

private:
  static constexpr int64_t line = 16;

  int64_t largestBlock() const {
    int64_t given = attr::tiling.get(op).getBlock()[0];
    return tiles.isFixed() ? given : roundUp(given, registers.rows);
  }

  /// If the number of tiles varies, the blocks are as even as whole register tiles allow.
  Size chooseBlockSize() const {
    if (tiles.isFixed())
      return largestBlock();
    Size passes = ceilDiv(tiles, registers.rows);
    int64_t most = largestBlock() / registers.rows;
    return clamp(ceilDiv(passes, ceilDiv(passes, most)), 1, most) * registers.rows;
  }

  /// An odd number of cache lines, so that the tiles of a register tile fall in different sets.
  int64_t tileStride(int64_t width) const {
    return (ceilDiv(side * side * width, line) | 1) * line;
  }

  Index position(const Index &slot, const Index &point, int64_t width, const Index &column) const {
    return slot * tileStride(width) + point * width + column;
  }

  Value equal(Value x, Value y) { return b.compare(Predicate::Eq, DType::I64, x, y); }
  Value isWithin(const Index &index, const Size &extent) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, b.scalarOf(index), b.number(extent));
  }

  void forTiles(const Index &first, Value count,
                function_ref<void(const Index &, ArrayRef<Index>)> body) {
    b.loop(b.number(0), count, blockSize, [&](const Index &slot) {
      Index number = b.bind(b.scalarOf(first + slot), tiles);
      body(slot, b.materialize(delinearize(number, grid), grid));
    });
  }

  /// Loads the `side` points of a tile that are `step` apart from `first`.
  Values loadLine(Value memory, const Index &slot, const Index &first, int64_t step, int64_t width,
                  const Index &column) {
    Values line;
    for (int64_t i = 0; i < side; ++i)
      line.push_back(b.load(memory, f32, position(slot, first + i * step, width, column)));
    return line;
  }

  void storeLine(Value memory, const Index &slot, const Index &first, int64_t step, int64_t width,
                 const Index &column, ArrayRef<Value> values) {
    for (int64_t i = 0; i < std::ssize(values); ++i)
      b.store(memory, f32, position(slot, first + i * step, width, column), values[i]);
  }

  /// Along each row from the image, and then down each column in place.
  void transformInput(const Index &slot, ArrayRef<Index> at) {
    b.loop(side, [&](const Index &i) {
      Index y = at[1] * tile + i - op.getPadBefore()[0];
      Values pixels;
      for (int64_t j = 0; j < side; ++j) {
        Index x = at[2] * tile + j - op.getPadBefore()[1];
        Value isInside = arith::AndIOp::create(b, isWithin(y, image[1]), isWithin(x, image[2]));
        Value pixel =
            b.addressOf(b.getPointer(op.getImage()), f32, linearize({at[0], y, x, 0}, image));
        pixels.push_back(b.select(isInside, pixel, zeros));
      }
      b.forVectors(f32, channels, [&](const Index &c) {
        auto row = llvm::map_to_vector(pixels, [&](Value pixel) { return b.load(pixel, f32, c); });
        storeLine(inputs, slot, i * side, 1, channels, c, transforms.input(b, row));
      });
    });
    b.loop(side, [&](const Index &j) {
      b.forVectors(f32, channels, [&](const Index &c) {
        storeLine(inputs, slot, j, side, channels, c,
                  transforms.input(b, loadLine(inputs, slot, j, side, channels, c)));
      });
    });
  }

  /// One matrix product for each point. In a short last block the rows past `count` hold stale
  /// numbers, whose products nothing reads.
  void multiply(Value count, const Index &firstFeature, int64_t width) {
    ArrayRef<int64_t> filter = shapeOf(op.getFilter());
    Value weights = b.getPointer(op.getFilter());
    Size passes = ceilDiv(blockSize, registers.rows);
    int64_t panels = ceilDiv(width, registers.columns);
    Value rowTiles =
        b.scalarOf((b.bind(count, blockSize + 1) + (registers.rows - 1)) / registers.rows);

    b.loop(side * side, [&](const Index &point) {
      b.loop(panels, [&](const Index &panel) {
        auto startOf = [&](const Index &atPoint, const Index &atPanel) {
          return linearize({atPoint, firstFeature / registers.columns + atPanel, 0, 0}, filter);
        };
        Index start = startOf(point, panel);
        Index next = startOf(point + (panel + 1) / panels, (panel + 1) % panels);
        b.forBlock(panel, width, registers.columns, [&](const Index &firstColumn, int64_t columns) {
          b.loop(b.number(0), rowTiles, passes, [&](const Index &pass) {
            b.forBlock(pass, blockSize, registers.rows, [&](const Index &firstSlot, int64_t rows) {
              auto left = [&](int64_t row, const Index &c) {
                return b.load(inputs, f32, position(firstSlot + row, point, channels, c));
              };
              auto right = [&](const Index &c, const Index &column) {
                return b.load(weights, f32, start + c * registers.columns + column);
              };
              auto prefetch = [&](const TileStep &now) {
                prefetchShare(b, weights, f32, next, channels, registers.columns, pass, passes,
                              now);
              };
              auto finish = [&](int64_t row, const Index &column, Value sum) {
                b.store(products, f32,
                        position(firstSlot + row, point, groupWidth, firstColumn + column), sum);
              };
              buildTile(b, f32, {rows, columns}, channels, {left, right, prefetch, finish});
            });
          });
        });
      });
    });
  }

  /// Down each column in place, and then along each row into the epilogue.
  void transformOutput(const Index &slot, ArrayRef<Index> at, const Index &firstFeature,
                       int64_t width) {
    b.loop(side, [&](const Index &j) {
      b.forVectors(f32, width, [&](const Index &f) {
        storeLine(products, slot, j, side, groupWidth, f,
                  transforms.output(b, loadLine(products, slot, j, side, groupWidth, f)));
      });
    });
    Value rows = b.combine(ReduceKind::Min, DType::I64, b.scalarOf(result[1] - at[1] * tile),
                           b.number(tile));
    b.loop(b.number(0), rows, tile, [&](const Index &i) {
      Index y = b.bind(b.scalarOf(at[1] * tile + i), result[1]);
      auto finishRow = [&](const Index &firstX, int64_t pixels) {
        b.forVectors(f32, width, [&](const Index &f) {
          Values row = transforms.output(b, loadLine(products, slot, i * side, 1, groupWidth, f));
          for (int64_t j = 0; j < pixels; ++j) {
            Indices element{at[0], y, firstX + j, firstFeature + f};
            auto store = [&] {
              b.provide(op, element, row[j]);
              frame.storeResults(element, result);
            };
            if (isLess(element[2].max(), result[2]))
              store();
            else
              b.branch(b.isBelow(element[2], result[2]), store);
          }
        });
      };
      if ((result[2] % tile).isFixed())
        b.forBlock(at[2], result[2], tile, finishRow);
      else
        finishRow(at[2] * tile, tile);
    });
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  WinogradOp op;
  Sizes image, result;
  int64_t tile, side, channels, features;
  WinogradTransforms transforms;
  RegisterTile registers;
  /// Images, rows and columns of tiles.
  Sizes grid;
  Size tiles, blockSize, blocks;
  int64_t groupWidth, groups;
  Value zeros, inputs, products;
};

} // namespace

Workload scheduleWinograd(const KernelFrame &frame, WinogradOp op) {
  return WinogradSchedule(frame, op).build();
}

} // namespace ingot::cpu
