// Operators on sliding windows.

#include "compiler/frontend/mxnet/Operator.h"
#include "ops/ConvViews.h"

#include <cfloat>
#include <cmath>

namespace ingot::mxnet {
namespace {

/// Windows over a channels-last tensor; one entry for each of its axes.
struct Window {
  explicit Window(int64_t rank)
      : sizes(rank, 1), strides(rank, 1), padding(rank, 0), overhang(rank, 0) {}

  Expr reduce(Expr x, ReduceKind kind, double paddingFill, double overhangFill) const {
    int64_t rank = std::ssize(sizes);
    Expr windows = x.pad(padding, padding, paddingFill)
                       .pad(Shape(rank, 0), overhang, overhangFill)
                       .windows(sizes, strides);
    if (x.builder().failed())
      return x;
    return x.builder()
        .create<ReduceOp>(kind, windows, sequence(rank, 2 * rank), /*first_wins=*/true)
        .reshape(windows.shape().take_front(rank));
  }

  Expr sum(Expr x) const { return reduce(x, ReduceKind::Sum, 0, 0); }

  Shape sizes, strides, padding;
  /// How far the last window of the `full` convention reaches beyond the padding.
  Shape overhang;
};

Window readWindow(Node &n, ArrayRef<int64_t> shape) {
  Window window(std::ssize(shape));
  size_t spatialRank = shape.size() - 2;
  if (n.flag("global_pool", false)) {
    llvm::copy(shape.slice(1, spatialRank), window.sizes.begin() + 1);
    return window;
  }
  n.require(!n.integers("kernel").empty(), "the attribute kernel is missing");
  llvm::copy(n.sizes("kernel", spatialRank, 1), window.sizes.begin() + 1);
  llvm::copy(n.sizes("stride", spatialRank, 1), window.strides.begin() + 1);
  llvm::copy(n.sizes("pad", spatialRank, 0), window.padding.begin() + 1);
  StringRef convention = n.choice("pooling_convention", {"valid", "full", "same"});
  for (size_t axis = 1; axis <= spatialRank; ++axis) {
    int64_t size = window.sizes[axis], stride = window.strides[axis];
    int64_t padded = shape[axis] + 2 * window.padding[axis];
    n.require(size <= padded || convention == "same",
              "kernel " + Twine(size) + " is larger than the padded size " + Twine(padded));
    int64_t lastStart =
        convention == "same" ? roundUp(padded, stride) - stride : roundUp(padded - size, stride);
    if (convention != "valid")
      window.overhang[axis] = std::max<int64_t>(lastStart + size - padded, 0);
  }
  return window;
}

double lowestOf(DType dtype) {
  if (isFloat(dtype))
    return dtype == DType::F16 ? -65504 : (dtype == DType::F64 ? -DBL_MAX : -FLT_MAX);
  return isUnsigned(dtype) ? 0 : -std::ldexp(1, static_cast<int>(8 * byteSizeOf(dtype) - 1));
}

Expr maxPool(Expr x, const Window &window) {
  // Padding must never win, but a window with nothing else gives the lowest finite number.
  bool hasEmptyWindows = false;
  for (auto [size, padding, overhang] : llvm::zip(window.sizes, window.padding, window.overhang))
    hasEmptyWindows |= padding + overhang >= size;
  double fill = isFloat(x.dtype()) && !hasEmptyWindows ? -HUGE_VAL : lowestOf(x.dtype());
  return window.reduce(x, ReduceKind::Max, fill, fill);
}

Expr averagePool(Expr x, const Window &window, bool countsPadding) {
  auto isZero = [](int64_t width) { return width == 0; };
  Expr total = window.sum(x);
  if (x.builder().failed())
    return total;
  if (llvm::all_of(window.overhang, isZero) &&
      (countsPadding || llvm::all_of(window.padding, isZero)))
    return total / static_cast<double>(product(window.sizes));
  Shape plane(x.shape());
  plane.front() = plane.back() = 1;
  Expr ones = x.builder().constant(x.dtype(), plane, 1);
  return total / window.reduce(ones, ReduceKind::Sum, countsPadding ? 1 : 0, 0);
}

Results expandPooling(Node &n) {
  int64_t rank = n[0].rank();
  if (!n.require(rank >= 3 && rank <= 5,
                 "the data must have 3 to 5 axes, but has shape " + formatShape(n[0].shape())))
    return {};
  int64_t channels = channelAxis(n, rank - 2);
  Expr x = n[0].moveAxis(channels, rank - 1);
  StringRef kind = n.choice("pool_type", {"max", "avg", "sum", "lp"});
  Window window = readWindow(n, x.shape());
  if (!n.require(kind == "max" || isFloat(x.dtype()), kind + " pooling needs floats"))
    return {};

  Expr y;
  if (kind == "max") {
    y = maxPool(x, window);
  } else if (kind == "avg") {
    y = averagePool(x.widened(), window, n.flag("count_include_pad", true));
  } else if (auto p = static_cast<double>(kind == "lp" ? n.positive("p_value") : 1); p == 1) {
    y = window.sum(kind == "lp" ? apply<AbsOp>(x) : x);
  } else {
    y = apply<PowOp>(window.sum(apply<PowOp>(apply<AbsOp>(x.widened()), p)), 1 / p);
  }
  return y.cast(x.dtype()).moveAxis(rank - 1, channels);
}

/// Bins of nearly one size that cover `axis`, and overlap where they do not divide it.
Expr averageUnevenly(Expr x, int64_t axis, int64_t bins) {
  ExprBuilder &b = x.builder();
  if (b.failed())
    return x;
  auto size = static_cast<double>(x.shape()[axis]), count = static_cast<double>(bins);
  int64_t widest = ceilDiv(x.shape()[axis], bins) + 1, rank = x.rank() + 1;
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
  if (!n.require(n[0].rank() == 4 && n[0].size() > 0 && size.size() == 2 && size[0] > 0 &&
                     size[1] > 0,
                 "it needs data of 4 axes and a positive output_size"))
    return {};
  Expr x = n[0].moveAxis(1, 3);
  if (x.shape()[1] % size[0] != 0 || x.shape()[2] % size[1] != 0)
    return averageUnevenly(averageUnevenly(x.widened(), 2, size[1]), 1, size[0])
        .cast(x.dtype())
        .moveAxis(3, 1);
  Window window(4);
  for (size_t axis : {1, 2})
    window.sizes[axis] = window.strides[axis] = x.shape()[axis] / size[axis - 1];
  return averagePool(x.widened(), window, true).cast(x.dtype()).moveAxis(3, 1);
}

/// The windows of a convolution on `image`, which is [batch, channels, size...].
std::optional<ConvGeometry> readUnfolding(Node &n, ArrayRef<int64_t> image) {
  size_t rank = n.integers("kernel").size();
  if (!n.require(rank > 0 && image.size() == rank + 2 && isValidShape(image) && product(image) > 0,
                 "kernel must have a size for each spatial axis of a non-empty image"))
    return std::nullopt;
  Shape padding = n.sizes("pad", rank, 0);
  ConvWindow window{n.sizes("stride", rank, 1), n.sizes("dilate", rank, 1), padding, padding};
  Expr sample = n.b.constant(DType::F32, join({image[0], image.drop_front(2), image[1]}), 0);
  Expr filter = n.b.constant(DType::F32, join({n.sizes("kernel", rank, 1), image[1], 1}), 0);
  Expr features = conv(sample, filter, window);
  if (!n.ok() || n.b.failed())
    return std::nullopt;
  return ConvGeometry{window, Shape(sample.shape()), Shape(filter.shape()),
                      Shape(features.shape())};
}

Results expandUnfold(Node &n) {
  std::optional<ConvGeometry> g = readUnfolding(n, n[0].shape());
  if (!g)
    return {};
  int64_t batch = g->image[0], channels = g->image.back(), windows = product(g->featureSize());
  Expr unfolded = unfold(padImage(n[0].moveAxis(1, n[0].rank() - 1), *g), *g);
  return unfolded.reshape({batch, windows, product(g->taps()), channels})
      .transpose({0, 3, 2, 1})
      .reshape({batch, channels * product(g->taps()), windows});
}

Results expandFold(Node &n) {
  Shape kernel = n.integers("kernel");
  if (!n.require(n[0].rank() == 3 && isValidShape(kernel) && product(kernel) > 0,
                 "it needs data of 3 axes and a kernel"))
    return {};
  int64_t batch = n[0].shape()[0], channels = n[0].shape()[1] / product(kernel);
  std::optional<ConvGeometry> g =
      readUnfolding(n, join({batch, channels, n.integers("output_size")}));
  if (!g)
    return {};
  Expr unfolded = n[0].reshape({batch, channels, product(kernel), product(g->featureSize())})
                      .transpose({0, 3, 2, 1});
  return fold(unfolded, *g).moveAxis(std::ssize(kernel) + 1, 1);
}

Results expandLocalResponseNorm(Node &n) {
  int64_t rank = n[0].rank(), size = n.positive("nsize");
  double alpha = n.real("alpha", 1e-4), beta = n.real("beta", 0.75), k = n.real("knorm", 2);
  if (!n.require(rank >= 2 && size % 2 == 1, "it needs data with channels and an odd nsize"))
    return {};
  Expr x = n[0].moveAxis(1, rank - 1);
  Window window(rank);
  window.sizes.back() = size;
  window.padding.back() = size / 2;
  Expr base = window.sum(x * x) * (alpha / static_cast<double>(size)) + k;
  // With a positive base, exp and log do what pow does, and they are vectorised.
  Expr scale = k > 0 && alpha >= 0 && beta != 0 ? apply<ExpOp>(apply<LogOp>(base) * -beta)
                                                : apply<PowOp>(base, -beta);
  return (x * scale).moveAxis(rank - 1, 1);
}

/// FlowNet's comparison of each patch of one image with the patches around it in another.
Results expandCorrelation(Node &n) {
  int64_t side = n.positive("kernel_size", 1), reach = n.integer("max_displacement", 1),
          padding = n.integer("pad_size", 0);
  int64_t stride = n.positive("stride1", 1), step = n.positive("stride2", 1),
          spread = reach / step * step;
  if (!n.require(
          n[0].rank() == 4 && n[0].size() > 0 && n[1].shape() == n[0].shape() && side % 2 == 1 &&
              reach >= 0,
          "it needs two images of one shape, an odd kernel_size and no negative displacement"))
    return {};
  int64_t batch = n[0].shape()[0], channels = n[0].shape()[1];
  int64_t height = n[0].shape()[2] + 2 * (padding - reach),
          width = n[0].shape()[3] + 2 * (padding - reach);
  auto centre = [&](Expr x, int64_t margin) {
    Shape widths{0, padding, padding, 0};
    return x.moveAxis(1, 3)
        .pad(widths, widths)
        .sliceAxis(1, reach - margin, height + 2 * margin)
        .sliceAxis(2, reach - margin, width + 2 * margin);
  };
  Expr own = insertAxis(centre(n[0], 0), 1),
       moved = centre(n[1], spread).windows({1, height, width, channels}, {1, step, step, 1});
  if (n.b.failed())
    return {};
  moved = moved.reshape({batch, product(moved.shape().slice(1, 2)), height, width, channels});
  Expr matches = n.flag("is_multiply", true) ? own * moved : apply<AbsOp>(own - moved);
  Expr y = matches.windows({1, 1, side, side, channels}, {1, 1, stride, stride, 1}).mean({7, 8, 9});
  return y.reshape(y.shape().take_front(4));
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
