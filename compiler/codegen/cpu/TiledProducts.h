// Rewrites contractions as matrix products of views, which run in register tiles.

#ifndef INGOT_COMPILER_CODEGEN_CPU_TILEDPRODUCTS_H
#define INGOT_COMPILER_CODEGEN_CPU_TILEDPRODUCTS_H

#include "compiler/codegen/cpu/Target.h"
#include "ops/ConvViews.h"

namespace ingot::cpu {

/// Cuts matrices [batch..., depth, columns] into zero-padded panels [batch..., panels, depth,
/// width], so that a tile reads each from front to back.
Expr packPanels(Expr matrices, int64_t width);

/// `lhs` is [batch..., rows, depth] and `rhs` [batch..., depth, columns]. Unless `rhs` is packed,
/// it must be contiguous along its columns.
Expr tiledMatmul(Expr lhs, Expr rhs, bool packsRhs, const Target &target);

/// Of two plain matrices, the right one packed. A sum that would overflow the cache is cut in
/// parts.
Expr tiledLongMatmul(Expr lhs, Expr rhs, const Target &target);

Expr tiledConv(Expr image, Expr filter, const ConvGeometry &g, const Target &target);
/// Stays a convolution, with a register tile of neighbouring pixels if it is two-dimensional.
Expr depthwiseConv(Expr image, Expr filter, const ConvGeometry &g, const Target &target);
Expr tiledConvTranspose(Expr features, Expr filter, const ConvGeometry &g, const Target &target);
Expr tiledConvFilter(Expr image, Expr features, const ConvGeometry &g, const Target &target);

} // namespace ingot::cpu

#endif
