// A body whose reads run along another loop than its stores. Gathers would take several cycles for
// each element, so it is computed along that loop, and squares of results are turned in registers.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {

/// A loop along which every load is a vector or a scalar, if the innermost has gathers.
static std::optional<size_t> findLoadLoop(const KernelFrame &frame, const Sizes &extents,
                                          int64_t side) {
  // The body is written out for each row of a square.
  constexpr double mostOperations = 6;
  BodyProfile body =
      frame.b.profile(extents, [&](ArrayRef<Index> at) { frame.compute(frame.b, at, extents); });
  auto suits = [&](size_t loop) {
    return llvm::all_of(body.accesses, [&](const Access &access) {
      std::optional<int64_t> stride = access.index.strideOf(body.firstVariable + loop);
      return access.count == 1 && (!access.isAddress || stride == 0 || stride == 1);
    });
  };
  if (body.operations > mostOperations || suits(extents.size() - 1))
    return std::nullopt;
  for (size_t loop = extents.size() - 1; loop-- > 0;)
    if (extents[loop].max() >= side && suits(loop))
      return loop;
  return std::nullopt;
}

/// A unit is a square. The last along an axis overlaps the one before, which is harmless: a result
/// that is read elsewhere than it is written shares its memory with no operand.
static Workload buildSquares(const KernelFrame &frame, const Sizes &extents, size_t loadLoop,
                             int64_t side) {
  LoopBuilder &b = frame.b;
  size_t storeLoop = extents.size() - 1;
  Sizes units = extents;
  for (size_t loop : {loadLoop, storeLoop})
    units[loop] = ceilDiv(extents[loop], side);
  b.loop(frame.begin, frame.end, units.product(), [&](const Index &unit) {
    Indices corner = b.materialize(delinearize(unit, units), units);
    for (size_t loop : {loadLoop, storeLoop})
      corner[loop] = b.clampBelow(corner[loop] * side, extents[loop] - side + 1);
    auto moved = [&](const Index &alongLoads, const Index &alongStores) {
      Indices at = corner;
      at[loadLoop] = at[loadLoop] + alongLoads;
      at[storeLoop] = at[storeLoop] + alongStores;
      return at;
    };
    b.onLanes(side, [&](const Index &lane) {
      Values rows;
      for (int64_t row = 0; row < side; ++row)
        rows.push_back(frame.compute(b, moved(lane, row), extents)[0]);
      for (auto [row, elements] : llvm::enumerate(transposeLanes(b, rows)))
        frame.store(b, linearize(moved(static_cast<int64_t>(row), lane), extents), elements);
    });
  });
  constexpr double cyclesPerVector = 6;
  return Workload::of(units.product(), cyclesPerVector * static_cast<double>(side));
}

std::optional<Workload> scheduleTranspose(const KernelFrame &frame, const Sizes &extents,
                                          function_ref<Workload()> otherwise) {
  LoopBuilder &b = frame.b;
  DType type = dtypeOf(frame.results[0]);
  int64_t side = b.target.getLanes(type);
  if (frame.results.size() > 1 || !isFloat(type) || extents.size() < 2 ||
      extents.back().max() < side)
    return std::nullopt;
  std::optional<size_t> loadLoop = findLoadLoop(frame, extents, side);
  if (!loadLoop)
    return std::nullopt;

  Size fits = clamp(minOf(extents[*loadLoop], extents.back()) - side + 1, 0, 1);
  if (fits == 1)
    return buildSquares(frame, extents, *loadLoop, side);
  Workload squares, others;
  b.branch(
      b.isBelow(0, fits), [&] { squares = buildSquares(frame, extents, *loadLoop, side); },
      [&] { others = otherwise(); });
  return Workload{fits * squares.units + (1 - fits) * others.units,
                  fits * squares.grain + (1 - fits) * others.grain};
}

} // namespace ingot::cpu
