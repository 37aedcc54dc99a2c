// Rewrites contractions as matrix products of views, which run in register tiles.

#ifndef INGOT_PASSES_SELECT_CPU_TILEDPRODUCTS_H
#define INGOT_PASSES_SELECT_CPU_TILEDPRODUCTS_H

#include "ops/compose/ConvViews.h"
#include "ops/dialect/Decisions.h"

namespace ingot::cpu {

/// Cuts matrices [batch..., depth, columns] into zero-padded panels [batch..., panels, depth,
/// width], so that a tile reads each from front to back.
Expr packPanels(Expr matrices, int64_t width);

/// The same matrices, as a view of a copy that is stored in `packing`.
Expr throughPacking(Expr matrices, PackingAttr packing);

/// `lhs` is [batch..., rows, depth] and `rhs` [batch..., depth, columns]. With a null `packing`,
/// `rhs` is read where it is, and must be contiguous along its columns.
Expr tiledMatmul(Expr lhs, Expr rhs, PackingAttr packing, CpuAttr target);
/// Packs `rhs` to suit this product alone.
Expr packedMatmul(Expr lhs, Expr rhs, CpuAttr target);

Expr tiledConv(Expr image, Expr filter, const ConvGeometry &g, PackingAttr packing, CpuAttr target);
/// Whether its groups are so narrow that a register is best filled with several.
bool spansGroups(const ConvGeometry &g, DType type, CpuAttr target);
/// For those too. Stays a convolution, with a register tile of neighbouring pixels if it has at
/// most two dimensions.
Expr depthwiseConv(Expr image, Expr filter, const ConvGeometry &g, CpuAttr target);
Expr tiledConvTranspose(Expr features, Expr filter, const ConvGeometry &g, PackingAttr packing,
                        CpuAttr target);
Expr tiledConvFilter(Expr image, Expr features, const ConvGeometry &g, CpuAttr target);

} // namespace ingot::cpu

#endif
