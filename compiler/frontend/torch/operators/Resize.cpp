// Resizing and warping images.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Convolution.h"
#include "ops/compose/Resampling.h"

namespace ingot::torch {

namespace {

enum class Filter : uint8_t { Nearest, NearestExact, Linear, Cubic };

/// Resizes one axis. `factor` is 0 unless the user gave a scale, which then decides the positions.
Expr resizeAxis(Node &n, Expr x, int64_t axis, const Size &to, double factor, Filter filter) {
  Size from = n.sizeOf(x, axis);
  bool alignsCorners = n.flag("align_corners"), smooths = n.kind().contains("_aa");
  if (from == to && (factor == 0 || factor == 1 || filter != Filter::Cubic) &&
      !(smooths && factor > 1))
    return x;
  Quantity step = factor > 0 ? 1 / factor : Quantity(n.b, from) / Quantity(n.b, to);
  if (filter <= Filter::NearestExact) {
    // PyTorch computes these in float32, and where that rounds decides the pixel.
    Expr at = n.b.iota(to).cast(DType::F32);
    step = filter == Filter::Nearest && to == 2 * from ? 0.5 : step;
    return take(x, (filter == Filter::Nearest ? at : at + 0.5) * step, axis);
  }
  if (alignsCorners)
    step = Quantity(n.b, (from - 1) * minOf(to - 1, 1)) / Quantity(n.b, maxOf(to - 1, 1));
  Expr at = n.b.iota(to).cast(DType::F64);
  at = alignsCorners && !smooths ? at * step : (at + 0.5) * step - 0.5;
  return Resampling{.isCubic = filter == Filter::Cubic,
                    .coefficient = smooths ? -0.5 : -0.75,
                    .narrowing = smooths ? 1 / step.combine<MaxOp>(1) : 1,
                    .excludesOutside = smooths}
      .along(x, axis, at);
}

Results resize(Node &n, int64_t rank, Filter filter) {
  Expr x = n[0];
  Sizes size = n.sizes("output_size");
  SmallVector<double> factors = n.reals("scale_factors");
  for (const char *key : {"scales", "scales_d", "scales_h", "scales_w"})
    if (n.has(key))
      factors.push_back(n.real(key));
  if (!n.hasRank(x, rank + 2, rank + 2) ||
      !n.require((size.empty() ? std::ssize(factors) : std::ssize(size)) == rank,
                 "it needs a size or a scale for each axis"))
    return {};
  factors.resize(rank, 0);
  for (int64_t axis = std::ssize(size); axis < rank; ++axis)
    size.append(
        n.sizesIn(n.b.constant(DType::F64, {}, x.sizes()[axis + 2]) * factors[axis], "its scale"));
  if (!n.require(isValidShape(size) && !llvm::is_contained(size, 0) &&
                     x.sizes().dropFront(2).product() != 0,
                 "the sizes " + size.str() + " are impossible"))
    return {};
  bool rounds = filter >= Filter::Linear && !isFloat(x.dtype());
  // Whole pixels are then vectors, and the transposes cancel those of the convolutions around.
  x = toChannelsLast(rounds ? x.cast(DType::F32) : (filter >= Filter::Linear ? x.widened() : x));
  for (int64_t axis = rank; axis-- > 0;)
    x = resizeAxis(n, x, axis + 1, size[axis], factors[axis], filter);
  return fromChannelsLast(rounds ? clamp(rounded(x), 0, 255) : x);
}

Expr expandGridSampler(Node &n) {
  Expr image = n[0], grid = n[1];
  int64_t mode = n.integer(2), outside = n.integer(3), rank = image.rank();
  if (!n.hasRank(image, 4, 5) || !n.hasRank(grid, rank, rank) ||
      !n.require(mode >= 0 && mode <= 2 && outside >= 0 && outside <= 2 &&
                     grid.sizes().back() == rank - 2,
                 "its modes or its grid are invalid"))
    return image;
  grid = grid.conform(Sizes::join({image.sizes()[0], grid.sizes().dropFront()}));
  return GridSampling{static_cast<GridSampling::Mode>(mode),
                      static_cast<GridSampling::Outside>(outside), n.flag(4)}
      .read(image, grid);
}

Expr expandAffineGrid(Node &n) {
  Sizes size = n.sizes(1);
  int64_t axes = std::ssize(size) - 2;
  Expr matrices = n.operand(0);
  if (!n.require((axes == 2 || axes == 3) && isValidShape(size) && matrices.rank() == 3 &&
                     matrices.sizes().dropFront() == Sizes{axes, axes + 1},
                 "its matrices do not suit its size"))
    return matrices;
  return affineGrid(matrices.conform({size[0], axes, axes + 1}), size, n.flag(2));
}

} // namespace

void addResizeOperators(OperatorTable &table) {
  table.addForRanks("upsample_nearest{0}d",
                    [](Node &n, int64_t rank) { return resize(n, rank, Filter::Nearest); });
  table.addForRanks("_upsample_nearest_exact{0}d",
                    [](Node &n, int64_t rank) { return resize(n, rank, Filter::NearestExact); });
  table.add("upsample_linear1d", [](Node &n) { return resize(n, 1, Filter::Linear); });
  table.add("upsample_bilinear2d _upsample_bilinear2d_aa",
            [](Node &n) { return resize(n, 2, Filter::Linear); });
  table.add("upsample_trilinear3d", [](Node &n) { return resize(n, 3, Filter::Linear); });
  table.add("upsample_bicubic2d _upsample_bicubic2d_aa",
            [](Node &n) { return resize(n, 2, Filter::Cubic); });
  table.add("grid_sampler grid_sampler_2d grid_sampler_3d", expandGridSampler);
  table.add("affine_grid_generator", expandAffineGrid);
}

} // namespace ingot::torch
