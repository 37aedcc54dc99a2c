// Operators on sliding windows.

#include "ops/compose/Pooling.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Convolution.h"
#include "ops/compose/PullBack.h"

namespace ingot::torch {

namespace {

/// Applies `function` to `x` as a batch of channels-last images of `rank` axes.
Results onImages(Node &n, Expr x, int64_t rank, function_ref<Results(Expr)> function) {
  if (!n.hasRank(x, rank + 1, rank + 2))
    return {x};
  bool isSingle = x.rank() == rank + 1;
  Results results = function(toChannelsLast(isSingle ? insertAxis(x, 0) : x));
  for (Expr &y : results)
    y = isSingle ? unstack(fromChannelsLast(y), 0, 0) : fromChannelsLast(y);
  return results;
}

Sizes imageSizeOf(Expr images) { return images.sizes().dropFront().dropBack(); }

Pooling readWindows(Node &n, Expr images) {
  int64_t rank = images.rank() - 2;
  Pooling pooling(rank);
  pooling.taps = n.perAxis("kernel_size", rank, 1);
  pooling.strides = n.perAxis("stride", rank, 1, pooling.taps);
  pooling.dilations = n.perAxis("dilation", rank, 1);
  pooling.padBefore = pooling.padAfter = n.perAxis("padding", rank, 0);
  if (n.flag("ceil_mode"))
    pooling.roundCountsUp(imageSizeOf(images));
  return pooling;
}

/// The row-major position of each pixel in its image.
Expr numberPixels(Expr images) {
  return images.builder().iota(Sizes::join({1, imageSizeOf(images), 1})).broadcast(images.sizes());
}

Results expandMaxPool(Node &n, int64_t rank) {
  return onImages(n, n[0], rank, [&](Expr images) -> Results {
    Pooling pooling = readWindows(n, images);
    double least = leastOf(images.dtype());
    Expr values = pooling.windows(images, least, least),
         largest = pooling.reduce(values, ReduceKind::Max);
    return n.hasOutput(1)
               ? Results{largest, pooling.findFirst(values, largest, numberPixels(images))}
               : largest;
  });
}

Expr averagePool(Node &n, Expr x, int64_t rank) {
  return onImages(n, x, rank, [&](Expr images) {
    Pooling pooling = readWindows(n, images);
    bool countsPadding = n.flag("count_include_pad", true);
    return n.has("divisor_override") ? pooling.sum(images) / n.real("divisor_override")
                                     : pooling.average(images, countsPadding);
  })[0];
}

/// Windows that cut an image into so many parts, which may differ in size and overlap.
class AdaptiveWindows {
public:
  AdaptiveWindows(ExprBuilder &b, const Sizes &from, const Sizes &to) : b(b), from(from), to(to) {}

  /// [batch, window, tap, window, tap, ..., channels]. A short window repeats its last pixel.
  Expr gather(Expr images) {
    isOwn = b.constant(DType::Bool, {}, 1);
    for (int64_t i = 0; i < std::ssize(from); ++i) {
      Expr window = positions(b, to[i], 0, 2), whole = window.filled(from[i]),
           count = window.filled(to[i]);
      Expr end = ((window + 1) * whole + count - 1) / count;
      Expr at =
          window * whole / count + b.iota(minOf(ceilDiv(from[i], maxOf(to[i], 1)) + 1, from[i]));
      images = take(images, apply<MinOp>(at, end - 1), 1 + 2 * i);
      isOwn = isOwn.reshape(Sizes::join({isOwn.sizes(), 1, 1})) & (at < end);
    }
    isOwn = insertAxis(isOwn, isOwn.rank());
    return images;
  }

  Expr reduce(Expr windows, ReduceKind kind) const {
    if (b.failed())
      return windows;
    auto taps = llvm::map_to_vector<4>(llvm::seq<int64_t>(std::ssize(from)),
                                       [](int64_t i) { return 2 + 2 * i; });
    return b.create<ReduceOp>(kind, windows, taps, /*first_wins=*/true)
        .reshape(Sizes::join({windows.sizes()[0], to, windows.sizes().back()}));
  }

  /// Whether a tap is no such repeat.
  Expr isOwn;

private:
  ExprBuilder &b;
  Sizes from, to;
};

/// None unless the windows are all alike, and do not overlap.
std::optional<Pooling> findEvenWindows(const Sizes &from, const Sizes &to) {
  Pooling pooling(from.size());
  for (auto [taps, size, count] : llvm::zip(pooling.taps, from, to)) {
    if (count.min() < 1 || !size.isMultipleOf(count) || !(size / count).isFixed())
      return std::nullopt;
    taps = (size / count).constant();
  }
  pooling.strides = pooling.taps;
  return pooling;
}

bool isOnePixel(const Sizes &size) { return llvm::count(size, 1) == std::ssize(size); }

Sizes readOutputSize(Node &n, int64_t rank) {
  Sizes size = n.sizes("output_size");
  size.resize(size.size() == 1 ? rank : size.size(), size.empty() ? 1 : Size(size[0]));
  return n.require(std::ssize(size) == rank && isValidShape(size),
                   "it needs a size for each axis of the image")
             ? size
             : Sizes(rank, 1);
}

Expr adaptiveAverage(Node &n, Expr x, const Sizes &size) {
  return onImages(n, x, std::ssize(size), [&](Expr images) {
    if (isOnePixel(size))
      return images.mean(sequence(1, images.rank() - 1));
    if (std::optional<Pooling> even = findEvenWindows(imageSizeOf(images), size))
      return even->average(images, /*countsPadding=*/true);
    AdaptiveWindows windows(n.b, imageSizeOf(images), size);
    Expr pixels = windows.gather(images),
         total = windows.reduce(select(windows.isOwn, pixels, 0), ReduceKind::Sum);
    return total /
           windows.reduce(insertAxis(windows.isOwn.cast(total.dtype()), 0), ReduceKind::Sum);
  })[0];
}

Results expandAdaptiveMaxPool(Node &n, int64_t rank) {
  Sizes size = readOutputSize(n, rank);
  return onImages(n, n[0], rank, [&](Expr images) -> Results {
    if (isOnePixel(size) && !n.hasOutput(1))
      return n.b.create<ReduceOp>(ReduceKind::Max, images, sequence(1, rank + 1),
                                  /*first_wins=*/true);
    AdaptiveWindows windows(n.b, imageSizeOf(images), size);
    Expr pixels = windows.gather(images), largest = windows.reduce(pixels, ReduceKind::Max),
         spread = largest;
    for (int64_t axis = 0; axis < rank; ++axis)
      spread = insertAxis(spread, 2 + 2 * axis);
    Expr numbers = windows.gather(numberPixels(images));
    return {largest, windows.reduce(select(equal(pixels, spread) | isNan(pixels), numbers,
                                           numbers.filled(images.count())),
                                    ReduceKind::Min)};
  });
}

/// Puts each of `values` at its position in its image, in zeros of `shape`.
Expr placeInImages(Node &n, Expr values, Expr positions, const Sizes &shape, int64_t rank,
                   std::optional<ReduceKind> kind) {
  if (!n.hasRank(values, rank + 1, rank + 2) ||
      !n.require(std::ssize(shape) == values.rank() && isValidShape(shape),
                 "its tensors differ in rank"))
    return values;
  Size pixels = shape.takeBack(rank).product();
  Expr first = n.b.iota(Sizes::join({shape.dropBack(rank), Shape(rank, 1)}));
  Expr at =
      first * first.filled(pixels) + n.checkedRows(positions.cast(DType::I64), pixels, "the image");
  return scatterRows(n.b.constant(values.dtype(), shape.product(), 0), at, values, kind)
      .reshape(shape);
}

Results expandMaxPoolBackward(Node &n, int64_t rank) {
  n.ignore({"kernel_size", "stride", "padding", "dilation", "ceil_mode"});
  return placeInImages(n, n.operand(0), n["indices"], n[1].sizes(), rank, ReduceKind::Sum);
}

Results expandMaxUnpool(Node &n, int64_t rank) {
  n.ignore({"stride", "padding"});
  Sizes size = readOutputSize(n, rank);
  if (!n.hasRank(n[0], rank + 1))
    return {};
  return placeInImages(n, n[0], n[1], Sizes::join({n[0].sizes().dropBack(rank), size}), rank,
                       std::nullopt);
}

Results expandAdaptiveAverageBackward(Node &n, int64_t rank) {
  if (!n.hasRank(n[0], rank + 1))
    return {};
  return pullBack([&](Expr x) { return adaptiveAverage(n, x, n[0].sizes().takeBack(rank)); },
                  n.operand(1), n[0]);
}

} // namespace

void addPoolingOperators(OperatorTable &table) {
  table.addForRanks("max_pool{0}d max_pool{0}d_with_indices", expandMaxPool);
  table.addForRanks("max_pool{0}d_with_indices_backward", expandMaxPoolBackward);
  table.addForRanks("max_unpool{0}d", expandMaxUnpool);
  table.addForRanks("avg_pool{0}d", [](Node &n, int64_t rank) -> Results {
    return averagePool(n, n.operand(0), rank);
  });
  table.addForRanks("avg_pool{0}d_backward", [](Node &n, int64_t rank) -> Results {
    return pullBack([&](Expr x) { return averagePool(n, x, rank); }, n.operand(1), n[0]);
  });
  table.addForRanks("adaptive_avg_pool{0}d _adaptive_avg_pool{0}d",
                    [](Node &n, int64_t rank) -> Results {
                      return adaptiveAverage(n, n.operand(0), readOutputSize(n, rank));
                    });
  table.addForRanks("_adaptive_avg_pool{0}d_backward", expandAdaptiveAverageBackward);
  table.addForRanks("adaptive_max_pool{0}d", expandAdaptiveMaxPool);
}

} // namespace ingot::torch
