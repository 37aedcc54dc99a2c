#include "compiler/codegen/cpu/RegisterTile.h"

#include "compiler/codegen/cpu/Intrinsics.h"
#include "ops/Signature.h"

#include <cmath>

namespace ingot::cpu {

constexpr int64_t mostStepsPerIteration = 4;

/// One step of one tile, on a core that does two multiply-adds and two loads in a cycle.
static double stepCycles(int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0)
    return 0;
  // A panel streams from the second-level cache; the small term prefers tiles that load less,
  // and above all less of it.
  constexpr double latency = 4, cyclesPerPanelVector = 2.25, loadPenalty = 0.02;
  auto products = static_cast<double>(rows * vectors), loads = static_cast<double>(rows + vectors);
  return std::max({products / 2, loads / 2, latency,
                   cyclesPerPanelVector * static_cast<double>(vectors)}) +
         loadPenalty * (loads + 2 * static_cast<double>(vectors));
}

double RegisterTile::cycles(int64_t allRows, int64_t allColumns, DType type,
                            const Target &target) const {
  auto panel = [&](int64_t width) {
    int64_t vectors = ceilDiv(width, target.lanes(type)), wholeTiles = allRows / rows;
    return static_cast<double>(wholeTiles) * stepCycles(rows, vectors) +
           stepCycles(allRows % rows, vectors);
  };
  int64_t wholePanels = allColumns / columns;
  return static_cast<double>(wholePanels) * panel(columns) + panel(allColumns % columns);
}

RegisterTile RegisterTile::widest(int64_t height, int64_t columns, DType type,
                                  const Target &target) {
  constexpr int64_t mostVectors = 8;
  int64_t lanes = target.lanes(type), registers = target.vectorRegisters - 1 - !target.hasFma;
  // A panel's vectors need registers only if several rows use them.
  return {height, lanes * std::min({mostVectors, ceilDiv(columns, lanes),
                                    registers / (height + (height > 1))})};
}

RegisterTile RegisterTile::choose(int64_t rows, int64_t depth, int64_t columns, DType type,
                                  const Target &target) {
  int64_t lanes = target.lanes(type);
  RegisterTile best{1, lanes};
  for (int64_t vectors = 1; vectors * lanes <= widest(1, columns, type, target).columns;
       ++vectors) {
    for (int64_t height = 1; height <= std::min(mostRows, rows); ++height) {
      RegisterTile tile{height, vectors * lanes};
      // A panel that several tiles read must stay in the core's own cache.
      if (vectors > 2 && height < rows &&
          4 * depth * tile.columns * byteSizeOf(type) > 3 * target.cacheBytes)
        continue;
      if (tile.columns <= widest(height, columns, type, target).columns &&
          tile.cycles(rows, columns, type, target) < best.cycles(rows, columns, type, target))
        best = tile;
    }
  }
  return best;
}

RegisterTile RegisterTile::of(Operation *op) {
  auto sizes = op->getAttrOfType<mlir::DenseI64ArrayAttr>(attr::registerTile);
  return {sizes[0], sizes[1]};
}

void RegisterTile::attachTo(Operation *op) const {
  op->setAttr(attr::registerTile, mlir::DenseI64ArrayAttr::get(op->getContext(), {rows, columns}));
}

void buildTile(LoopBuilder &b, DType type, RegisterTile size, ArrayRef<int64_t> depth,
               const TileAccess &access) {
  // A few steps are written out in each iteration, which spreads the loop's own instructions.
  Shape extents(depth);
  if (extents.empty())
    extents.push_back(1);
  int64_t steps = mostStepsPerIteration;
  while (extents.back() % steps != 0)
    --steps;
  extents.back() /= steps;

  // One value for each register: LLVM would round a wider vector up to a power of two.
  int64_t lanes = b.target.lanes(type), vectors = ceilDiv(size.columns, lanes);
  auto forVectors = [&](function_ref<void(int64_t, const Index &)> body) {
    for (int64_t vector = 0; vector < vectors; ++vector)
      b.onLanes(std::min(lanes, size.columns - vector * lanes),
                [&](const Index &lane) { body(vector, lane + vector * lanes); });
  };
  auto iteration = [&](ArrayRef<Index> at, ValueRange carried) {
    Values sums = carried;
    for (int64_t step = 0; step < steps; ++step) {
      Index k = linearize(at, extents) * steps + step;
      access.prefetch({linearize(at, extents), step, steps});
      Values panelRow;
      forVectors(
          [&](int64_t, const Index &column) { panelRow.push_back(access.right(k, column)); });
      for (int64_t row = 0; row < size.rows; ++row) {
        forVectors([&](int64_t vector, const Index &) {
          Value &sum = sums[row * vectors + vector];
          sum = b.combine(
              ReduceKind::Sum, type, sum,
              b.combine(ReduceKind::Product, type, access.left(row, k), panelRow[vector]));
        });
      }
    }
    return sums;
  };

  Values sums;
  for (int64_t row = 0; row < size.rows; ++row)
    forVectors([&](int64_t, const Index &) { sums.push_back(b.real(type, 0)); });
  sums = b.loops(extents, sums, iteration, /*mostWrittenOut=*/1);
  for (int64_t row = 0; row < size.rows; ++row)
    forVectors([&](int64_t vector, const Index &column) {
      access.finish(row, column, sums[row * vectors + vector]);
    });
}

void prefetchShare(LoopBuilder &b, Value memory, DType type, const Index &start, int64_t depth,
                   int64_t width, const Index &pass, int64_t passes, const TileStep &now) {
  // A core fetches several streams faster than one, so each line of an iteration has its own.
  int64_t bytes = ceilDiv(now.steps * width * byteSizeOf(type), passes),
          streams = ceilDiv(bytes, cacheLineBytes);
  int64_t iterations = depth / now.steps, advance = ceilDiv(bytes, streams);
  Index position = start * byteSizeOf(type) + (pass * iterations + now.iteration) * advance;
  for (int64_t stream = 0; stream < streams; ++stream)
    if (stream * now.steps / streams == now.step)
      prefetch(b,
               b.addressOf(memory, DType::U8, position + stream * passes * iterations * advance));
}

} // namespace ingot::cpu
