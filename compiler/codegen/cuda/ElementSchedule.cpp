#include "compiler/codegen/cuda/Dialect.h"
#include "compiler/codegen/cuda/Schedule.h"

namespace ingot::cuda {
namespace {

constexpr int64_t blockGroup = 256;

class ElementSchedule {
public:
  ElementSchedule(ThreadBuilder &b, const KernelResults &results) : b(b), results(results) {
    Sizes shape = sizesOf(results.results[0]);
    extents = b.plan(shape, 1, [&](ArrayRef<Index> at) { results.compute(b, at, shape); }).extents;
    if (extents.empty())
      extents.push_back(1);
    reads = b.profile(extents, [&](ArrayRef<Index> at) { results.compute(b, at, extents); });
    for (const Access &access : reads.accesses)
      reductionLength = std::max(reductionLength, static_cast<int64_t>(access.count));
  }

  Launch build() {
    if (ThreadGroup group = chooseGroup(); group.size > 1)
      return buildGroups(group);
    std::optional<size_t> loop = findTransposedLoop();
    return loop ? buildTransposed(*loop) : buildVectors();
  }

private:
  Block &body() const { return *Value(results.results[0]).getParentBlock(); }

  ThreadGroup chooseGroup() const {
    constexpr int64_t shortestRun = 8, fewGroups = 2048;
    int64_t count = extents.product().typical();
    // Codes in blocks follow one another too, though several share an address.
    bool isContiguous =
        !body().getOps<UnpackBlocksOp>().empty() ||
        llvm::all_of(reads.accesses, [](const Access &access) {
          return !access.isAddress || access.count == 1 || access.run >= shortestRun;
        });
    if (!isContiguous || reductionLength < warpSize)
      return chooseStridedGroup(count, reductionLength);
    ThreadGroup group = chooseDotGroup(body(), reductionLength);
    if (count < fewGroups && reductionLength / group.width >= 2 * blockGroup)
      group.size = blockGroup;
    return group;
  }

  Launch buildGroups(ThreadGroup group) {
    return b.forItems(extents.product(), group, [&](const Index &item) {
      Values elements =
          results.compute(b, b.materialize(delinearize(item, extents), extents), extents);
      b.onFirstMember([&] { results.store(b, item, elements); });
    });
  }

  /// Neighbouring threads store neighbouring vectors.
  Launch buildVectors() {
    constexpr int64_t fewReductions = 4096;
    auto isNarrow = [](Value result) { return byteSizeOf(dtypeOf(result)) <= 2; };
    int64_t width = llvm::all_of(results.results, isNarrow) ? 8 : 4;
    if (reductionLength > 1 && extents.product().typical() < fewReductions)
      width = 1;
    // A short last vector in each row would misalign the next row.
    if (extents.size() > 1)
      width = fitWidth(width, extents.back());
    Sizes items = extents;
    items.back() = ceilDiv(extents.back(), width);
    return b.forItems(items.product(), {}, [&](const Index &item) {
      Indices at = b.materialize(delinearize(item, items), items);
      b.forBlock(Index(at.back()), extents.back(), width, [&](const Index &first, int64_t count) {
        b.onLanes(count, [&](const Index &lane) {
          at.back() = first + lane;
          results.store(b, at, extents);
        });
      });
    });
  }

  /// An outer loop along which more reads are contiguous than along the innermost.
  std::optional<size_t> findTransposedLoop() const {
    constexpr int64_t shortestSide = 8, mostResults = 4;
    if (reductionLength > 1 || extents.back().typical() < shortestSide ||
        results.results.size() > mostResults)
      return std::nullopt;
    size_t last = extents.size() - 1;
    auto countContiguous = [&](size_t loop) {
      return llvm::count_if(reads.accesses, [&](const Access &access) {
        return access.isAddress && access.index.strideOf(reads.firstVariable + loop) == 1 &&
               access.index.dependsOn(reads.firstVariable + last);
      });
    };
    for (size_t loop = 0; loop < last; ++loop)
      if (extents[loop].typical() >= shortestSide && countContiguous(loop) > countContiguous(last))
        return loop;
    return std::nullopt;
  }

  /// A block computes a square tile with its warps along `loop`, and stores it with them along the
  /// innermost. An odd pitch in shared memory keeps both directions free of bank conflicts.
  Launch buildTransposed(size_t loop) {
    constexpr int64_t side = warpSize, pitch = side + 1, warps = 8;
    size_t last = extents.size() - 1;
    Sizes tiles = extents;
    for (size_t tiled : {loop, last})
      tiles[tiled] = ceilDiv(extents[tiled], side);
    KernelResults staged{results.results};
    for (Value result : results.results)
      staged.resultPointers.push_back(
          SharedOp::create(b, mlir::MemRefType::get(side * pitch, b.storedType(dtypeOf(result)))));

    Indices tile = b.materialize(delinearize(b.blockInGrid(tiles.product()), tiles), tiles);
    Indices thread =
        b.materialize(delinearize(b.threadInBlock(warps * side), {warps, side}), {warps, side});
    auto sweep = [&](size_t along, size_t across,
                     function_ref<void(ArrayRef<Index>, const Index &)> body) {
      Indices at = tile;
      b.ifBelow(tile[along] * side + thread[1], extents[along], [&](const Index &x) {
        b.loop(side / warps, [&](const Index &round) {
          Index line = round * warps + thread[0];
          b.ifBelow(tile[across] * side + line, extents[across], [&](const Index &y) {
            at[along] = x;
            at[across] = y;
            body(at, along == loop ? line * pitch + thread[1] : thread[1] * pitch + line);
          });
        });
      });
    };
    sweep(loop, last, [&](ArrayRef<Index> at, const Index &slot) {
      staged.store(b, slot, results.compute(b, at, extents));
    });
    b.call("__syncthreads");
    sweep(last, loop, [&](ArrayRef<Index> at, const Index &slot) {
      Values elements;
      for (auto [result, memory] : llvm::zip(results.results, staged.resultPointers))
        elements.push_back(b.load(memory, dtypeOf(result), slot));
      results.store(b, linearize(at, extents), elements);
    });
    return {tiles.product(), warps * side};
  }

  ThreadBuilder &b;
  const KernelResults &results;
  Sizes extents;
  BodyProfile reads;
  int64_t reductionLength = 1;
};

} // namespace

ThreadGroup chooseDotGroup(Block &body, int64_t length) {
  // Each load of the largest operand should fill 16 bytes, or a word of codes.
  auto operands = body.getArguments();
  auto *largest =
      std::ranges::max_element(operands, {}, [](Value each) { return countOf(each).typical(); });
  int64_t width = largest != operands.end() && byteSizeOf(dtypeOf(*largest)) <= 2 ? 8 : 4;
  auto size = static_cast<int64_t>(llvm::bit_floor<uint64_t>(length / width / 2));
  return {std::clamp<int64_t>(size, 1, warpSize), width};
}

ThreadGroup chooseStridedGroup(int64_t count, int64_t length) {
  // A thread for each reduction reads best, as long as that fills the chip.
  constexpr int64_t enoughThreads = 16384, fewGroups = 512, termsEach = 4;
  if (count >= enoughThreads || length <= warpSize)
    return {};
  if (count < fewGroups && length >= 2 * termsEach * blockGroup)
    return {blockGroup};
  return {std::min<int64_t>(llvm::bit_floor<uint64_t>(length / termsEach), warpSize)};
}

Launch scheduleElements(ThreadBuilder &b, const KernelResults &results) {
  return ElementSchedule(b, results).build();
}

} // namespace ingot::cuda
