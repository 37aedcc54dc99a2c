// The innermost loop of every generated matrix product.

#ifndef INGOT_COMPILER_CODEGEN_CPU_TILELOOP_H
#define INGOT_COMPILER_CODEGEN_CPU_TILELOOP_H

#include "compiler/codegen/cpu/LoopBuilder.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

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
  /// If set, only this many rows are finished, which is at least one.
  Value wantedRows;
};

/// Calls `addStep` for each `k` of the nested loops `depth`, and gives the last sums.
Values loopOverSum(LoopBuilder &b, const Sizes &depth, const Values &first,
                   const TileAccess &access,
                   function_ref<void(const Index &k, Values &sums)> addStep);
/// Runs `body` on the lanes of each register of a row of `columns`.
void forRegisters(LoopBuilder &b, DType type, int64_t columns,
                  function_ref<void(int64_t vector, const Index &column)> body);
/// Hands on the sums of a tile, whose registers are in row-major order.
void finishTile(LoopBuilder &b, DType type, RegisterTile size, ArrayRef<Value> sums,
                const TileAccess &access);

/// Builds the sums of a tile of `size` over the nested loops `depth`.
void buildTile(LoopBuilder &b, DType type, RegisterTile size, const Sizes &depth,
               const TileAccess &access);

/// The tensor in memory that an operand of a product is a view of.
Value findStored(const LoopBuilder &b, Value view);

/// Asks for the `depth * width` elements from `start`, a little at each step of each of
/// `passes` sums. What the next tiles need then arrives while the arithmetic runs.
void prefetchShare(LoopBuilder &b, Value memory, DType type, const Index &start, int64_t depth,
                   int64_t width, const Index &pass, const Size &passes, const TileStep &now);

} // namespace ingot::cpu

#endif
