#include "compiler/codegen/cpu/PointProducts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot::cpu {

constexpr int64_t floatsInLine = cacheLineBytes / 4;

/// If the number of tiles varies, the blocks are as even as whole register tiles allow.
static Size chooseBlockSize(Operation *op, const Size &tiles) {
  int64_t given = attr::tiling.get(op).getBlock()[0], rows = RegisterTile::of(op).rows;
  if (tiles.isFixed())
    return given;
  Size passes = ceilDiv(tiles, rows);
  int64_t most = ceilDiv(given, rows);
  return clamp(ceilDiv(passes, ceilDiv(passes, most)), 1, most) * rows;
}

PointProducts::PointProducts(const KernelFrame &frame, Operation *op, Layout given)
    : frame(frame), b(frame.b), layout(std::move(given)), registers(RegisterTile::of(op)),
      shareWidth(attr::tiling.get(op).getBlock()[1]), tiles(layout.grid.product()),
      blockSize(chooseBlockSize(op, tiles)) {
  heldBlock = allocate(2);
  inputs = allocateBuffer(layout.inputs);
  products = allocateBuffer(std::min(layout.mostShares * shareWidth, layout.columns));
}

Value PointProducts::allocate(int64_t elements) {
  return b.addressOf(
      frame.scratch, f32,
      std::exchange(scratchElements, roundUp(scratchElements + elements, floatsInLine)));
}

/// Strides of an odd number of cache lines keep the points and the tiles out of each other's sets.
PointProducts::Buffer PointProducts::allocateBuffer(int64_t width) {
  auto odd = [](int64_t elements) { return (ceilDiv(elements, floatsInLine) | 1) * floatsInLine; };
  if (!layout.streamsRows) {
    int64_t slot = odd(layout.points * width);
    return {allocate(blockSize.max() * slot), slot, width};
  }
  int64_t row = width <= floatsInLine ? width : odd(width), point = odd(blockSize.max() * row);
  return {allocate(layout.points * point), row, point};
}

Value PointProducts::load(const Buffer &from, const Index &slot, const Index &point,
                          const Index &column) {
  return b.load(from.memory, f32, from.position(slot, point, column));
}

void PointProducts::store(const Buffer &to, const Index &slot, const Index &point,
                          const Index &column, Value value) {
  b.store(to.memory, f32, to.position(slot, point, column), value);
}

void PointProducts::forTiles(function_ref<void(const Index &, ArrayRef<Index>)> body) {
  b.loop(b.number(0), count, blockSize, [&](const Index &slot) {
    Index number = b.bind(b.scalarOf(firstTile + slot), tiles);
    body(slot, b.materialize(delinearize(number, layout.grid), layout.grid));
  });
}

void PointProducts::buildShares(const Index &first, Value end) {
  // So a product's place is its column.
  llvm::SaveAndRestore moved(products.memory,
                             b.addressOf(products.memory, f32, first * -shareWidth));
  multiply(first, end);
  b.loop(b.scalarOf(first), end, ceilDiv(layout.columns, shareWidth), [&](const Index &share) {
    b.forBlock(share, layout.columns, shareWidth, [&](const Index &column, int64_t width) {
      forTiles([&](const Index &slot, ArrayRef<Index> tile) {
        transformOutput(slot, tile, column, width);
      });
    });
  });
}

Workload PointProducts::buildBlocks() {
  Sizes units{ceilDiv(tiles, blockSize), layout.batches, ceilDiv(layout.columns, shareWidth)};
  b.loop(frame.begin, frame.end, units.product(), [&](const Index &unit) {
    Indices at = b.materialize(delinearize(unit, units), units);
    firstTile = at[0] * blockSize;
    batch = at[1];
    count = b.combine(ReduceKind::Min, i64, b.scalarOf(tiles - firstTile), b.number(blockSize));
    Value isFirst = b.compare(Predicate::Eq, i64, b.scalarOf(unit), frame.begin);
    Value block = b.scalarOf(unit / units[2] + 1);
    b.branch(b.compare(Predicate::Ne, i64, block, b.load(heldBlock, i64, 0)), [&] {
      b.store(heldBlock, i64, 0, block);
      forTiles([&](const Index &slot, ArrayRef<Index> tile) { transformInput(slot, tile); });
    });
    b.branch(arith::OrIOp::create(b, isFirst, b.isBelow(at[2] % layout.mostShares, 1)), [&] {
      Value end = b.scalarOf((at[2] / layout.mostShares + 1) * layout.mostShares);
      for (Value limit : {b.number(units[2]),
                          Value(arith::AddIOp::create(b, frame.end, b.scalarOf(at[2] - unit)))})
        end = b.combine(ReduceKind::Min, i64, end, limit);
      buildShares(at[2], end);
    });
  });
  Workload workload =
      Workload::of(units.product(), registers.cycles(blockSize, shareWidth, f32, b.target) *
                                        static_cast<double>(layout.points * layout.depth));
  workload.scratchBytes = scratchElements * byteSizeOf(f32);
  return workload;
}

void PointProducts::multiplyPanel(const Panel &panel) {
  auto buildPass = [&](const Index &pass, const Index &firstSlot, int64_t rows, auto weight) {
    auto left = [&](int64_t row, const Index &k) {
      return load(inputs, firstSlot + row, panel.point, panel.input(k));
    };
    auto prefetch = [&](const TileStep &now) { panel.prefetch(pass, now); };
    auto finish = [&](int64_t row, const Index &column, Value sum) {
      store(products, firstSlot + row, panel.point, panel.firstColumn + column, sum);
    };
    for (int64_t row = 0; panel.beforeSums && row < rows; ++row)
      panel.beforeSums(firstSlot + row);
    buildTile(b, f32, {rows, panel.columns}, panel.depth, {left, weight, prefetch, finish});
  };
  // The shortest pass has the most time to spare.
  int64_t early = panel.firstWeight ? (blockSize.constant() - 1) % registers.rows + 1 : 0;
  if (early > 0)
    buildPass(0, 0, early, panel.firstWeight);
  Size slots = blockSize - early, rest = ceilDiv(slots, registers.rows);
  if (rest == 0)
    return;
  Value wanted =
      b.scalarOf((b.bind(count, blockSize + 1) + (registers.rows - 1 - early)) / registers.rows);
  b.loop(b.number(0), wanted, rest, [&](const Index &pass) {
    b.forBlock(pass, slots, registers.rows, [&](const Index &firstSlot, int64_t rows) {
      buildPass(pass + (early > 0), firstSlot + early, rows, panel.weight);
    });
  });
}

} // namespace ingot::cpu
