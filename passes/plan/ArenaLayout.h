// From lifetimes and sizes to offsets; knows nothing of the IR.

#ifndef INGOT_PASSES_PLAN_ARENALAYOUT_H
#define INGOT_PASSES_PLAN_ARENALAYOUT_H

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace ingot {

/// Every block starts on a cache line, so no two threads' blocks share one.
constexpr int64_t arenaAlignment = 64;

struct ArenaBlock {
  int64_t bytes;
  /// The first and last steps at which the block is in use.
  size_t first, last;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  /// The most aligned bytes in use at one step: the least that any layout could need.
  int64_t peakLiveBytes = 0;
};

/// With `reuse`, blocks whose lifetimes are apart may overlap.
ArenaLayout layOutArena(llvm::ArrayRef<ArenaBlock> blocks, bool reuse);

} // namespace ingot

#endif
