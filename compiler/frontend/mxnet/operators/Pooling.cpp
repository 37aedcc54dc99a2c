// Operators on sliding windows.

#include "ops/compose/Pooling.h"
#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Convolution.h"
#include "ops/compose/Normalization.h"

#include <cfloat>

namespace ingot::mxnet {
namespace {

/// `shape` is channels-last.
Pooling readPooling(Node &n, const Sizes &shape) {
  size_t spatialRank = shape.size() - 2;
  Pooling pooling(spatialRank);
  if (n.flag("global_pool", false)) {
    pooling.taps = shape.slice(1, spatialRank).shape();
    return pooling;
  }
  n.require(!n.integers("kernel").empty(), "the attribute kernel is missing");
  pooling.taps = n.sizes("kernel", spatialRank, 1);
  pooling.strides = n.sizes("stride", spatialRank, 1);
  pooling.padBefore = pooling.padAfter = n.sizes("pad", spatialRank, 0);
  StringRef convention = n.choice("pooling_convention", {"valid", "full", "same"});
  for (size_t axis = 0; axis < spatialRank; ++axis) {
    int64_t size = pooling.taps[axis], stride = pooling.strides[axis];
    Size padded = shape[axis + 1] + 2 * pooling.padBefore[axis];
    n.require(convention == "same" || n.needAtMost(size, padded),
              "kernel " + Twine(size) + " is larger than the padded size " + padded.str());
    if (convention == "valid")
      continue;
    // The most that any size needs gives the same windows, and does not vary.
    int64_t most = (convention == "same" ? size : stride) - 1;
    Size lastStart =
        convention == "same" ? roundUp(padded, stride) - stride : roundUp(padded - size, stride);
    pooling.overhang[axis] = padded.isFixed() ? maxOf(lastStart + size - padded, 0) : most;
  }
  return pooling;
}

Expr maxPool(Expr x, const Pooling &pooling) {
  // Padding must never win, but a window with nothing else gives the lowest finite number.
  double fill = leastOf(x.dtype());
  for (auto [size, padding, overhang] : llvm::zip(pooling.taps, pooling.padAfter, pooling.overhang))
    if ((padding + overhang).max() >= size && isFloat(x.dtype()))
      fill = x.dtype() == DType::F16 ? -65504 : (x.dtype() == DType::F64 ? -DBL_MAX : -FLT_MAX);
  return pooling.reduce(pooling.windows(x, fill, fill), ReduceKind::Max);
}

/// For a channels-last image whose size varies, as that of a window cannot.
Expr poolWholeImage(Node &n, Expr x, StringRef kind) {
  Axes axes = sequence(1, x.rank() - 1);
  n.require(n.needElements(x.sizes().slice(1, axes.size())), "the image is empty");
  if (kind == "max")
    return n.b.create<ReduceOp>(ReduceKind::Max, x, axes, /*first_wins=*/true);
  if (kind != "lp")
    return kind == "avg" ? x.mean(axes) : x.sum(axes);
  auto p = static_cast<double>(n.positive("p_value"));
  return power(power(apply<AbsOp>(x.widened()), p).sum(axes), 1 / p).cast(x.dtype());
}

Results expandPooling(Node &n) {
  int64_t rank = n[0].rank();
  if (!n.require(rank >= 3 && rank <= 5,
                 "the data must have 3 to 5 axes, but has shape " + n[0].sizes().str()))
    return {};
  int64_t channels = channelAxis(n, rank - 2);
  Expr x = toChannelsLast(n[0], channels);
  StringRef kind = n.choice("pool_type", {"max", "avg", "sum", "lp"});
  if (!n.require(kind == "max" || isFloat(x.dtype()), kind + " pooling needs floats") ||
      n.b.failed())
    return {};
  if (n.flag("global_pool", false) && !x.sizes().slice(1, rank - 2).isFixed())
    return fromChannelsLast(poolWholeImage(n, x, kind), channels);
  Pooling pooling = readPooling(n, x.sizes());
  if (!n.ok())
    return {};

  Expr y;
  if (kind == "max")
    y = maxPool(x, pooling);
  else if (kind == "avg")
    y = pooling.average(x, n.flag("count_include_pad", true));
  else
    y = kind == "lp" ? pooling.norm(x, static_cast<double>(n.positive("p_value"))) : pooling.sum(x);
  return fromChannelsLast(y, channels);
}

/// Bins of nearly one size that cover `axis`, and overlap where they do not divide it.
Expr averageUnevenly(Expr x, int64_t axis, int64_t bins) {
  ExprBuilder &b = x.builder();
  if (b.failed())
    return x;
  Quantity size(b, x.sizes()[axis]);
  auto count = static_cast<double>(bins);
  Size widest = ceilDiv(x.sizes()[axis], bins) + 1;
  int64_t rank = x.rank() + 1;
  Expr bin = positions(b, bins, axis, rank), first = bin * size / count;
  Expr beyond = ((bin + 1) * size + (count - 1)) / count,
       pixel = first + positions(b, widest, axis + 1, rank);
  Expr values = take(x, pixel.reshape({bins, widest}), axis);
  Expr total = select(pixel < beyond, values, 0).sum(axis + 1);
  return unstack(total / (beyond - first).cast(x.dtype()), axis + 1, 0);
}

Results expandAdaptiveAveragePooling(Node &n) {
  Shape size = n.integers("output_size");
  size.resize(std::max<size_t>(size.size(), 2), size.empty() ? 1 : size[0]);
  if (!n.require(n[0].rank() == 4 && n.needElements(n[0]) && size.size() == 2 && size[0] > 0 &&
                     size[1] > 0,
                 "it needs data of 4 axes and a positive output_size"))
    return {};
  Expr x = n[0].moveAxis(1, 3);
  Sizes image = n[0].sizes().takeBack(2);
  if (!image.isFixed() && size == Shape{1, 1})
    return fromChannelsLast(poolWholeImage(n, x, "avg"));
  if (!image.isFixed() || image[0] % size[0] != 0 || image[1] % size[1] != 0)
    return averageUnevenly(averageUnevenly(x.widened(), 2, size[1]), 1, size[0])
        .cast(x.dtype())
        .moveAxis(3, 1);
  Pooling pooling(2);
  pooling.taps = pooling.strides = {image[0].constant() / size[0], image[1].constant() / size[1]};
  return fromChannelsLast(pooling.average(x, /*countsPadding=*/true));
}

/// The windows of a convolution on `image`, which is [batch, channels, size...].
std::optional<ConvWindow> readUnfolding(Node &n, const Sizes &image) {
  size_t rank = n.integers("kernel").size();
  if (!n.require(rank > 0 && image.size() == rank + 2 && isValidShape(image) &&
                     n.needElements(image),
                 "kernel must have a size for each spatial axis of a non-empty image"))
    return std::nullopt;
  Integers padding = n.sizes("pad", rank, 0);
  return ConvWindow{n.sizes("stride", rank, 1), n.sizes("dilate", rank, 1), padding, padding};
}

Results expandUnfold(Node &n) {
  std::optional<ConvWindow> window = readUnfolding(n, n[0].sizes());
  if (!window)
    return {};
  return imageToColumns(n[0], n.sizes("kernel", window->strides.size(), 1), *window);
}

Results expandFold(Node &n) {
  Shape kernel = n.integers("kernel"), size = n.integers("output_size");
  if (!n.require(n[0].rank() == 3 && isValidShape(kernel) && product(kernel) > 0,
                 "it needs data of 3 axes and a kernel"))
    return {};
  std::optional<ConvWindow> window =
      readUnfolding(n, Sizes::join({n[0].sizes()[0], n[0].sizes()[1] / product(kernel), size}));
  return window ? columnsToImage(n[0], size, kernel, *window) : Results();
}

Results expandLocalResponseNorm(Node &n) {
  int64_t rank = n[0].rank(), size = n.positive("nsize");
  double alpha = n.real("alpha", 1e-4), beta = n.real("beta", 0.75), k = n.real("knorm", 2);
  if (!n.require(rank >= 2 && size % 2 == 1, "it needs data with channels and an odd nsize"))
    return {};
  return fromChannelsLast(localResponseNorm(toChannelsLast(n[0]), size, alpha, beta, k));
}

/// FlowNet's comparison of each patch of one image with the patches around it in another.
Results expandCorrelation(Node &n) {
  int64_t side = n.positive("kernel_size", 1), reach = n.integer("max_displacement", 1),
          padding = n.integer("pad_size", 0);
  int64_t stride = n.positive("stride1", 1), step = n.positive("stride2", 1),
          spread = reach / step * step;
  if (!n.require(
          n[0].rank() == 4 && n.needElements(n[0]) && n.needShape(n[1], n[0].sizes()) &&
              side % 2 == 1 && reach >= 0,
          "it needs two images of one shape, an odd kernel_size and no negative displacement"))
    return {};
  int64_t channels = n.b.fixed(n[0].sizes()[1], "the number of channels to correlate");
  Size batch = n[0].sizes()[0], height = n[0].sizes()[2] + 2 * (padding - reach),
       width = n[0].sizes()[3] + 2 * (padding - reach);
  auto centre = [&](Expr x, int64_t margin) {
    Integers widths{0, padding, padding, 0};
    return x.conform(n[0].sizes())
        .moveAxis(1, 3)
        .pad(widths, widths)
        .sliceAxis(1, reach - margin, height + 2 * margin)
        .sliceAxis(2, reach - margin, width + 2 * margin);
  };
  Expr own = insertAxis(centre(n[0], 0), 1), moved = centre(n[1], spread);
  int64_t moves = 2 * spread / step + 1, span = 2 * spread + 1;
  if (height.isFixed() && width.isFixed())
    moved = moved.windows({1, height.constant(), width.constant(), channels}, {1, step, step, 1});
  else // A window cannot vary, so here the moves are its taps.
    moved = moved.windows({1, span, span, 1}, {1, 1, 1, 1})
                .sliceAxis(5, 0, moves, step)
                .sliceAxis(6, 0, moves, step)
                .transpose({0, 5, 6, 4, 7, 1, 2, 3});
  if (n.b.failed())
    return {};
  moved = moved.reshape({batch, Size(moves) * moves, height, width, channels});
  Expr matches = n.flag("is_multiply", true) ? own * moved : apply<AbsOp>(own - moved);
  Expr y = matches.windows({1, 1, side, side, channels}, {1, 1, stride, stride, 1}).mean({7, 8, 9});
  return y.reshape(y.sizes().takeFront(4));
}

} // namespace

void addPoolingOperators(OperatorTable &table) {
  table.add({"Pooling", "Pooling_v1"}, {expandPooling});
  table.add({"_contrib_AdaptiveAvgPooling2D"}, {expandAdaptiveAveragePooling});
  table.add({"Correlation"}, {expandCorrelation, {"data1", "data2"}});
  table.add({"im2col"}, {expandUnfold});
  table.add({"col2im"}, {expandFold});
  table.add({"LRN"}, {.expand = expandLocalResponseNorm, .constrain = sameShapeAndDType});
}

} // namespace ingot::mxnet
