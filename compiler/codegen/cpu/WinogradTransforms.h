#ifndef INGOT_COMPILER_CODEGEN_CPU_WINOGRADTRANSFORMS_H
#define INGOT_COMPILER_CODEGEN_CPU_WINOGRADTRANSFORMS_H

#include "compiler/codegen/cpu/LoopBuilder.h"
#include "passes/select/cpu/Winograd.h"

namespace ingot::cpu {

/// Winograd's transforms of an image along one axis, for `tile` outputs from `side` inputs.
class WinogradTransforms {
public:
  WinogradTransforms(int64_t tile, int64_t side) : tile(tile), points(listWinogradPoints(side)) {}

  Values input(LoopBuilder &b, ArrayRef<Value> x) const;
  Values output(LoopBuilder &b, ArrayRef<Value> products) const;

private:
  int64_t tile;
  SmallVector<double, 2> points;
};

} // namespace ingot::cpu

#endif
