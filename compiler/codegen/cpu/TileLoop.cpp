#include "compiler/codegen/cpu/TileLoop.h"

#include "compiler/codegen/cpu/Intrinsics.h"

namespace ingot::cpu {

constexpr int64_t mostStepsPerIteration = 4;

Values loopOverSum(LoopBuilder &b, const Sizes &depth, const Values &first,
                   const TileAccess &access, function_ref<void(const Index &, Values &)> addStep) {
  // A few steps are written out in each iteration, which spreads the loop's own instructions.
  Sizes extents = depth;
  if (extents.empty())
    extents.push_back(1);
  int64_t steps = mostStepsPerIteration;
  while (!extents.back().isMultipleOf(steps))
    --steps;
  extents.back() /= steps;
  auto iteration = [&](ArrayRef<Index> at, ValueRange carried) {
    Values sums = carried;
    for (int64_t step = 0; step < steps; ++step) {
      access.prefetch({linearize(at, extents), step, steps});
      addStep(linearize(at, extents) * steps + step, sums);
    }
    return sums;
  };
  // Only Arm has many narrow registers.
  if (b.target.getVectorRegisters() == 16 || b.target.getVectorBytes() == 64)
    clearVectorRegisters(b, b.target.getVectorRegisters());
  // The rows of a first layer's windows are too short for loops of their own.
  constexpr int64_t colours = 3;
  return b.loops(extents, first, iteration, /*mostWrittenOut=*/steps == colours ? colours : 1);
}

/// One value for each register: LLVM would round a wider vector up to a power of two.
void forRegisters(LoopBuilder &b, DType type, int64_t columns,
                  function_ref<void(int64_t, const Index &)> body) {
  int64_t lanes = b.target.getLanes(type);
  for (int64_t vector = 0; vector * lanes < columns; ++vector)
    b.onLanes(std::min(lanes, columns - vector * lanes),
              [&](const Index &lane) { body(vector, lane + vector * lanes); });
}

void finishTile(LoopBuilder &b, DType type, RegisterTile size, ArrayRef<Value> sums,
                const TileAccess &access) {
  int64_t lanes = b.target.getLanes(type), vectors = ceilDiv(size.columns, lanes);
  // Requantising is a long chain of steps. Those of joined registers take turns, and so overlap.
  int64_t mostJoined = isFloat(type) ? 1 : 4;
  for (int64_t row = 0; row < size.rows; ++row) {
    auto finish = [&] {
      for (int64_t first = 0, count = 0; first < vectors; first += count) {
        int64_t left = size.columns - first * lanes;
        count = llvm::bit_floor<uint64_t>(std::clamp<int64_t>(left / lanes, 1, mostJoined));
        b.onLanes(std::min(left, count * lanes), [&](const Index &lane) {
          access.finish(row, lane + first * lanes,
                        joinLanes(b, sums.slice(row * vectors + first, count)));
        });
      }
    };
    if (access.wantedRows && row > 0)
      b.branch(b.compare(Predicate::Gt, DType::I64, access.wantedRows, b.number(row)), finish);
    else
      finish();
  }
}

void buildTile(LoopBuilder &b, DType type, RegisterTile size, const Sizes &depth,
               const TileAccess &access) {
  auto addStep = [&](const Index &k, Values &sums) {
    Values panelRow;
    forRegisters(b, type, size.columns, [&](int64_t, const Index &column) {
      panelRow.push_back(access.right(k, column));
    });
    for (int64_t row = 0; row < size.rows; ++row) {
      forRegisters(b, type, size.columns, [&](int64_t vector, const Index &) {
        Value &sum = sums[row * panelRow.size() + vector];
        sum = b.multiplyAdd(access.left(row, k), panelRow[vector], sum);
      });
    }
  };
  Values zeros;
  for (int64_t row = 0; row < size.rows; ++row)
    forRegisters(b, type, size.columns,
                 [&](int64_t, const Index &) { zeros.push_back(b.real(type, 0)); });
  finishTile(b, type, size, loopOverSum(b, depth, zeros, access, addStep), access);
}

Value findStored(const LoopBuilder &b, Value view) {
  while (!b.getPointer(view) && view.getDefiningOp()->getNumOperands() == 1)
    view = view.getDefiningOp()->getOperand(0);
  return view;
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
