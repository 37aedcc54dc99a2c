// Products of bytes and of bfloat16. A dot instruction takes the factors that fill a 32-bit word as
// one, so they become products of words, with the tiles and panels of any other.

#ifndef INGOT_PASSES_SELECT_CPU_WORDPRODUCTS_H
#define INGOT_PASSES_SELECT_CPU_WORDPRODUCTS_H

#include "ops/dialect/Ops.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

/// The sizes of a contraction in words, if it is best computed so. Its right operand `isFixed` if
/// it is the same in every run.
std::optional<Product> findProductInWords(Operation *contraction, bool isFixed,
                                          bool allowsWinograd);

Expr multiplyInWords(ExprBuilder &b, MatmulOp op, PackingAttr packing);
Expr multiplyInWords(ExprBuilder &b, ConvOp op, PackingAttr packing);

} // namespace ingot::cpu

#endif
