// The cost model of matrix products on a CPU.

#ifndef INGOT_PASSES_SELECT_CPU_REGISTERTILE_H
#define INGOT_PASSES_SELECT_CPU_REGISTERTILE_H

#include "ops/dialect/Decisions.h"

namespace ingot::cpu {

constexpr int64_t cacheLineBytes = 64;
/// A kernel whose units repeat some work is cut into no more than it takes to reach this many.
constexpr int64_t fewestBlockUnits = 16;

/// The sizes of `batches` products of [rows, depth] and [depth, columns].
struct Product {
  /// `lhs` is [batch..., rows, depth].
  static Product of(Value lhs, const Size &columns);

  /// At typical sizes.
  std::string str() const;

  DType type;
  Size rows, depth, columns, batches = 1;
  /// The registers that a step needs beside its sums and its factors.
  int64_t spareRegisters = 0;
};

/// A block of the result that stays in registers while the sum runs. Each step of the sum loads
/// one row of a panel of the right operand, and broadcasts one left element for each row.
struct RegisterTile {
  /// The tiles for a product, the fastest first, with the short tiles at its edges counted in. If
  /// given, `suits` tells which numbers of columns they may have.
  static std::vector<RegisterTile> rank(const Product &product, CpuAttr target,
                                        function_ref<bool(int64_t columns)> suits = {});
  static RegisterTile choose(const Product &product, CpuAttr target,
                             function_ref<bool(int64_t columns)> suits = {}) {
    return rank(product, target, suits)[0];
  }
  /// The fastest that can read panels of `width` columns, for the layer at `loc`.
  static RegisterTile chooseForPanels(const Product &product, int64_t width, CpuAttr target,
                                      Location loc);
  /// The widest tile of `height` rows that fits the registers and is of use for `columns`.
  static RegisterTile widest(int64_t height, const Size &columns, DType type, CpuAttr target);
  /// That of its tiling.
  static RegisterTile of(Operation *op);

  /// For one step of the sum over a whole result of this size. Where a size varies, its edge
  /// may fall anywhere, and does not count.
  double cycles(const Size &allRows, const Size &allColumns, DType type, CpuAttr target) const;

  /// Each row needs an address in a general register.
  static constexpr int64_t mostRows = 8;

  int64_t rows, columns;
};

int64_t choosePanelWidth(const Product &product, CpuAttr target);
/// The same, or with `suits` that of the best such tile, unless tuning has another for `loc`.
int64_t decideWidth(const Product &product, CpuAttr target, Location loc,
                    function_ref<bool(int64_t columns)> suits = {});

/// Gives `op` the schedule `matmul`, with blocks of `tile` that suit the caches.
void setMatmulTiling(Operation *op, const Product &product, RegisterTile tile, CpuAttr target);

} // namespace ingot::cpu

#endif
