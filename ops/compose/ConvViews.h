// Convolutions as matrix products of views, with one matrix for each group.

#ifndef INGOT_OPS_COMPOSE_CONVVIEWS_H
#define INGOT_OPS_COMPOSE_CONVVIEWS_H

#include "ops/base/Expr.h"

namespace ingot {

Expr inMemory(Expr x);

/// A convolution along one axis as that of an image with one row. Any other stays as it is.
ConvGeometry asPlanar(ConvGeometry g);

Expr padImage(Expr image, const ConvGeometry &g);
/// The windows of a padded image as the view [groups, windows, taps * channels of a group].
Expr unfold(Expr padded, const ConvGeometry &g);
/// The transpose of padding and `unfold`: adds each window back where it came from. Unlike a
/// convolution of features spread apart by zeros, a product and this do no needless arithmetic.
Expr fold(Expr unfolded, const ConvGeometry &g);

/// A filter or features as [groups, all leading axes, features of a group].
Expr splitGroups(Expr x, const ConvGeometry &g);
Expr mergeGroups(Expr x, const Sizes &shape);

/// [batch, rows, depth] by [batch, depth, columns], with `parts` of the sum as batches of one
/// product, which are then added.
Expr multiplyInParts(Expr lhs, Expr rhs, int64_t parts, function_ref<Expr(Expr, Expr)> multiply);

/// The convolution of `filter`, mirrored, that computes a transposed one of stride 1; none if it
/// would need negative padding, or its result may be empty.
std::optional<ConvGeometry> asForwardConv(const ConvGeometry &g);
Expr mirrorFilter(Expr filter, const ConvGeometry &g);

} // namespace ingot

#endif
