// The innermost loop of a product of words, with the best exact instruction of the CPU.

#ifndef INGOT_COMPILER_CODEGEN_CPU_WORDTILE_H
#define INGOT_COMPILER_CODEGEN_CPU_WORDTILE_H

#include "compiler/codegen/cpu/TileLoop.h"
#include "ops/dialect/Ops.h"

namespace ingot::cpu {

/// As `buildTile`.
void buildWordTile(LoopBuilder &b, WordMatmulOp op, RegisterTile size, const Sizes &depth,
                   const TileAccess &access);

} // namespace ingot::cpu

#endif
