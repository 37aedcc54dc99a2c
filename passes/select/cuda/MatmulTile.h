// How a matrix product is cut up between blocks and threads.

#ifndef INGOT_PASSES_SELECT_CUDA_MATMULTILE_H
#define INGOT_PASSES_SELECT_CUDA_MATMULTILE_H

#include "ops/dialect/Decisions.h"

namespace ingot::cuda {

/// The part of the result that one block computes, as `Tile` in Matmul.cuh.
struct MatmulTile {
  /// The largest tile that keeps the chip busy and wastes little at the edges. `result` is
  /// [batch..., rows, columns].
  static MatmulTile choose(ArrayRef<int64_t> result, DType type);
  /// For an attention whose queries are [heads..., rows]. The columns are keys.
  static MatmulTile chooseForQueries(ArrayRef<int64_t> queries);
  /// That of its tiling.
  static MatmulTile of(Operation *op);
  void attachTo(Operation *op, Schedule schedule = Schedule::Matmul) const;

  int64_t threads() const { return rows / threadRows * (columns / threadColumns); }
  Size countBlocks(const Sizes &result) const;

  int64_t rows, columns;
  /// How much of the sum passes through shared memory at a time.
  int64_t step;
  int64_t threadRows, threadColumns;
};

/// So few rows, columns or queries would not reuse what a tile loads. They take dot products.
constexpr int64_t fewRows = 4;
inline bool suitsTiles(int64_t rows, int64_t columns) { return std::min(rows, columns) > fewRows; }

/// How many keys a block sorts in its shared memory.
constexpr int64_t sharedKeys = 2048;

/// Into how many equal parts to cut a sum of `depth` terms, if the result alone gives too few
/// tiles.
int64_t chooseSplit(ArrayRef<int64_t> result, int64_t depth);

} // namespace ingot::cuda

#endif
