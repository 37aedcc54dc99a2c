// Hands the functions of Ordering.cuh what they compare.

#include "compiler/codegen/body/Ordering.h"
#include "compiler/codegen/cuda/Accessors.h"
#include "compiler/codegen/cuda/Schedule.h"
#include "runtime/include/Abi.h"

namespace ingot::cuda {

/// A power of two that gives each thread about one of `items`, if a block can.
static int64_t chooseThreads(const Size &items) {
  constexpr int64_t most = 512;
  return static_cast<int64_t>(llvm::bit_ceil<uint64_t>(std::clamp(items.max(), warpSize, most)));
}

Launch scheduleArgsort(ThreadBuilder &b, const KernelResults &results, ArgsortOp op) {
  Sizes shape = sizesOf(op.getKeys());
  const Size &rows = shape[0], &length = shape[1];
  bool fitsShared = length.max() <= sharedKeys;
  // Each block has room for one row in the workspace, and goes on to further rows.
  constexpr int64_t mostWithWorkspace = 128;
  Size blocks = fitsShared ? rows : minOf(rows, mostWithWorkspace);
  Value rank =
      buildReader(b, "rank", shape, {}, [&](ArrayRef<Index> at) { return readRank(b, op, at); });
  Values arguments{b.number(blocks),         b.number(rows), b.number(length),
                   b.number(sizesOf(op)[1]), rank,           results.resultPointers[0]};
  int64_t entryBytes = 2 * std::max(byteSizeOf(rankTypeOf(op)), byteSizeOf(b.indexType));
  if (!fitsShared)
    arguments.push_back(b.takeWorkspace(blocks.max() * length.max() * entryBytes));
  int64_t threads = chooseThreads(length / 2);
  b.call(llvm::formatv("sortRows<{0}, {1}, {2}>", threads, std::min(length.max(), sharedKeys),
                       abi::counterBytes),
         {}, arguments);
  return {blocks, threads};
}

Launch scheduleNms(ThreadBuilder &b, const KernelResults &results, NmsOp op) {
  Sizes shape = sizesOf(op);
  Value isCandidate = buildReader(b, "isCandidate", shape, {}, [&](ArrayRef<Index> at) {
    return b.read(op.getCandidates(), at);
  });
  Value removes =
      buildReader(b, "removes", Sizes::join({shape, shape[1]}), {},
                  [&](ArrayRef<Index> at) { return removesBox(b, op, at[0], at[1], at[2]); });
  Value most = op.getSettings().empty() ? b.valueOf(shape[1]) : b.read(op.getSettings()[1], {});
  int64_t threads = chooseThreads(shape[1]);
  b.call("suppressBoxes<" + Twine(threads) + ">", {},
         {b.number(shape[1]), most, isCandidate, removes, results.resultPointers[0]});
  return {shape[0], threads};
}

Launch scheduleFind(ThreadBuilder &b, const KernelResults &results, FindOp op) {
  // Each block counts all the flags before its own, so more blocks would gain little.
  constexpr int64_t flagsForEachBlock = 4096, mostBlocks = 128;
  Size length = countOf(op.getFlags());
  Size blocks = clamp(length / flagsForEachBlock, 1, mostBlocks);
  Value isSet = buildReader(b, "isSet", length, {},
                            [&](ArrayRef<Index> at) { return b.read(op.getFlags(), at); });
  int64_t threads = chooseThreads(length);
  b.call("findFlags<" + Twine(threads) + ">", {},
         {b.number(blocks), b.number(length), b.number(countOf(op)), isSet,
          results.resultPointers[0]});
  return {blocks, threads};
}

} // namespace ingot::cuda
