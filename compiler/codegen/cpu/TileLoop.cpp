#include "compiler/codegen/cpu/TileLoop.h"

#include "compiler/codegen/cpu/Intrinsics.h"

namespace ingot::cpu {

constexpr int64_t mostStepsPerIteration = 4;

void buildTile(LoopBuilder &b, DType type, RegisterTile size, const Sizes &depth,
               const TileAccess &access) {
  // A few steps are written out in each iteration, which spreads the loop's own instructions.
  Sizes extents = depth;
  if (extents.empty())
    extents.push_back(1);
  int64_t steps = mostStepsPerIteration;
  while (!extents.back().isMultipleOf(steps))
    --steps;
  extents.back() /= steps;

  // One value for each register: LLVM would round a wider vector up to a power of two.
  int64_t lanes = b.target.getLanes(type), vectors = ceilDiv(size.columns, lanes);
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
          sum = b.multiplyAdd(access.left(row, k), panelRow[vector], sum);
        });
      }
    }
    return sums;
  };

  Values sums;
  for (int64_t row = 0; row < size.rows; ++row)
    forVectors([&](int64_t, const Index &) { sums.push_back(b.real(type, 0)); });
  sums = b.loops(extents, sums, iteration, /*mostWrittenOut=*/1);
  for (int64_t row = 0; row < size.rows; ++row) {
    auto finish = [&] {
      forVectors([&](int64_t vector, const Index &column) {
        access.finish(row, column, sums[row * vectors + vector]);
      });
    };
    if (access.wantedRows && row > 0)
      b.branch(b.compare(Predicate::Gt, DType::I64, access.wantedRows, b.number(row)), finish);
    else
      finish();
  }
}

void prefetchShare(LoopBuilder &b, Value memory, DType type, const Index &start, int64_t depth,
                   int64_t width, const Index &pass, const Size &passes, const TileStep &now) {
  // A core fetches several streams faster than one, so each line of an iteration has its own.
  int64_t allBytes = now.steps * width * byteSizeOf(type), iterations = depth / now.steps;
  int64_t streams = ceilDiv(ceilDiv(allBytes, std::max<int64_t>(passes.min(), 1)), cacheLineBytes);
  // Each then needs a register, so a run with few passes may leave some lines to the CPU.
  if (!passes.isFixed())
    streams = std::min(streams, now.steps);
  Size advance = ceilDiv(ceilDiv(allBytes, passes), streams);
  Index position = start * byteSizeOf(type) + (pass * iterations + now.iteration) * advance;
  for (int64_t stream = 0; stream < streams; ++stream)
    if (stream * now.steps / streams == now.step)
      prefetch(b,
               b.addressOf(memory, DType::U8, position + stream * passes * iterations * advance));
}

} // namespace ingot::cpu
