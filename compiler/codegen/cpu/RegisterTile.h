// The innermost block of every generated matrix product.

#ifndef INGOT_COMPILER_CODEGEN_CPU_REGISTERTILE_H
#define INGOT_COMPILER_CODEGEN_CPU_REGISTERTILE_H

#include "compiler/codegen/cpu/LoopBuilder.h"

namespace ingot::cpu {

/// A block of the result that stays in registers while the sum runs. Each step of the sum loads
/// one row of a panel of the right operand, and broadcasts one left element for each row.
struct RegisterTile {
  /// The fastest tile for a result of this size, the short tiles at its edges included.
  static RegisterTile choose(int64_t rows, int64_t depth, int64_t columns, DType type,
                             const Target &target);
  /// The widest tile of `height` rows that fits the registers and is of use for `columns`.
  static RegisterTile widest(int64_t height, int64_t columns, DType type, const Target &target);
  static RegisterTile of(Operation *op);
  void attachTo(Operation *op) const;

  /// For one step of the sum over a whole result of this size.
  double cycles(int64_t allRows, int64_t allColumns, DType type, const Target &target) const;

  /// Each row needs an address in a general register.
  static constexpr int64_t mostRows = 8;

  int64_t rows, columns;
};

/// One of the `steps` of a sum that are written out in each iteration of its loop.
struct TileStep {
  Index iteration;
  int64_t step, steps;
};

/// What one tile reads, and where its sums go. Rows and columns count from the tile's corner.
struct TileAccess {
  function_ref<Value(int64_t row, const Index &k)> left;
  function_ref<Value(const Index &k, const Index &column)> right;
  function_ref<void(const TileStep &)> prefetch;
  function_ref<void(int64_t row, const Index &column, Value sum)> finish;
};

/// Builds the sums of a tile of `size` over the nested loops `depth`.
void buildTile(LoopBuilder &b, DType type, RegisterTile size, ArrayRef<int64_t> depth,
               const TileAccess &access);

constexpr int64_t cacheLineBytes = 64;

/// Asks for the `depth * width` elements from `start`, a little at each step of each of
/// `passes` sums. What the next tiles need then arrives while the arithmetic runs.
void prefetchShare(LoopBuilder &b, Value memory, DType type, const Index &start, int64_t depth,
                   int64_t width, const Index &pass, int64_t passes, const TileStep &now);

} // namespace ingot::cpu

#endif
