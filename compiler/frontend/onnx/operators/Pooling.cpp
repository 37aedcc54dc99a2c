// Operators on sliding windows.

#include "compiler/frontend/onnx/Operators.h"
#include "compiler/frontend/onnx/operators/Windows.h"

#include <cmath>

namespace ingot::onnx {
namespace {

/// The windows of a node over its channels-last data.
class Pooling {
public:
  explicit Pooling(Node &n)
      : n(n), rank(n[0].rank()), size(n[0].shape().drop_front(2)), window(n, readKernel(n)),
        overhang(rank, 0) {
    window.fit(size);
    for (size_t axis = 0; axis < size.size(); ++axis) {
      int64_t stride = window.strides[axis], end = window.padBefore[axis] + size[axis];
      int64_t room = end + window.padAfter[axis] - window.span(axis),
              lastStart = roundUp(room, stride);
      // A last window that would begin in the padding is left out.
      if (n.flag("ceil_mode") && window.autoPad == "NOTSET")
        overhang[axis + 1] = lastStart - (lastStart >= end ? stride : 0) - room;
    }
  }

  /// [batch, windows..., channels, 1, taps..., 1]
  Expr windows(Expr x, double paddingFill, double overhangFill) const {
    Shape spans = join({1, window.taps, 1}), kept(rank), extra(rank);
    for (size_t axis = 0; axis < size.size(); ++axis)
      spans[axis + 1] = window.span(axis);
    x = x.pad(join({0, window.padBefore, 0}), join({0, window.padAfter, 0}), paddingFill);
    for (int64_t axis = 0; axis < rank && n.ok(); ++axis) {
      kept[axis] = x.shape()[axis] + std::min<int64_t>(overhang[axis], 0);
      extra[axis] = std::max<int64_t>(overhang[axis], 0);
    }
    Shape none(rank, 0), ones(rank, 1);
    x = x.slice(none, kept, ones)
            .pad(none, extra, overhangFill)
            .windows(spans, join({1, window.strides, 1}));
    return x.slice(Shape(2 * rank, 0), join({x.shape().take_front(rank), 1, window.taps, 1}),
                   join({ones, 1, window.dilations, 1}));
  }

  Expr reduce(Expr windows, ReduceKind kind) const {
    return n.b.create<ReduceOp>(kind, windows, sequence(rank, 2 * rank), /*first_wins=*/true);
  }
  Expr finish(Expr reduced) const {
    return n.ok() ? fromChannelsLast(reduced.reshape(reduced.shape().take_front(rank))) : reduced;
  }
  Expr sum(Expr x) const { return reduce(windows(x, 0, 0), ReduceKind::Sum); }

  /// How many elements each window holds.
  Expr count(DType type) const {
    bool countsPadding = n.flag("count_include_pad");
    auto isNone = [](ArrayRef<int64_t> widths) {
      return llvm::all_of(widths, [](int64_t width) { return width <= 0; });
    };
    if (isNone(overhang) && (countsPadding || isNone(join({window.padBefore, window.padAfter}))))
      return n.b.constant(
          type, {}, isValidShape(window.taps) ? static_cast<double>(product(window.taps)) : 0);
    return reduce(windows(n.b.constant(type, join({1, size, 1}), 1), countsPadding, 0),
                  ReduceKind::Sum);
  }

private:
  static Shape readKernel(Node &n) {
    return n.kind().starts_with("Global") ? Shape(n[0].shape().drop_front(2))
                                          : n.sizes("kernel_shape", n[0].rank() - 2, 1);
  }

  Node &n;
  int64_t rank;
  ArrayRef<int64_t> size;
  Window window;
  /// How far the last window reaches beyond the padding.
  Shape overhang;
};

Results expandMaxPool(Node &n) {
  Pooling pooling(n);
  DType type = n[0].dtype();
  double lowest = isUnsigned(type) ? 0 : -std::ldexp(1, static_cast<int>(8 * byteSizeOf(type) - 1));
  lowest = isFloat(type) ? -HUGE_VAL : lowest;
  Expr values = pooling.windows(toChannelsLast(n[0]), lowest, lowest),
       largest = pooling.reduce(values, ReduceKind::Max);
  if (!n.hasOutput(1))
    return pooling.finish(largest);

  // The first of the largest, whose position may be counted with the spatial axes in reverse.
  auto beyond = static_cast<double>(n[0].size());
  Expr all = pooling.windows(toChannelsLast(n.b.iota(n[0].shape())), beyond, beyond),
       wins = equal(values, largest);
  Expr first =
      pooling.finish(pooling.reduce(select(wins | isNan(values), all, beyond), ReduceKind::Min));
  if (n.flag("storage_order")) {
    Shape order = join({0, 1, Shape(llvm::reverse(sequence(2, n[0].rank())))});
    first = take(n.b.iota(permute(n[0].shape(), order)).transpose(order).reshape(n[0].size()),
                 first, 0);
  }
  return {pooling.finish(largest), first};
}

Results expandAveragePool(Node &n) {
  Pooling pooling(n);
  Expr total = pooling.sum(toChannelsLast(n[0]).widened());
  return pooling.finish((total / pooling.count(total.dtype())).cast(n[0].dtype()));
}

Results expandLpPool(Node &n) {
  Pooling pooling(n);
  auto p = static_cast<double>(n.positive("p", 2));
  Expr total = pooling.sum(apply<PowOp>(apply<AbsOp>(toChannelsLast(n[0]).widened()), p));
  return pooling.finish(apply<PowOp>(total, 1 / p).cast(n[0].dtype()));
}

Results expandLocalResponseNorm(Node &n) {
  int64_t rank = n[0].rank(), size = n.positive("size");
  double alpha = n.real("alpha", 1e-4), beta = n.real("beta", 0.75), bias = n.real("bias", 1);
  Shape ones(rank - 1, 1), none(rank - 1, 0);
  Expr x = toChannelsLast(n[0]).widened();
  Expr squares = (x * x)
                     .pad(join({none, (size - 1) / 2}), join({none, size / 2}))
                     .windows(join({ones, size}), join({ones, 1}));
  Expr base =
      squares.sum(2 * rank - 1).reshape(x.shape()) * (alpha / static_cast<double>(size)) + bias;
  // With a positive base, exp and log do what pow does, and they are vectorised.
  Expr scale = bias > 0 && alpha >= 0 && beta != 0 ? apply<ExpOp>(apply<LogOp>(base) * -beta)
                                                   : apply<PowOp>(base, -beta);
  return fromChannelsLast((x * scale).cast(n[0].dtype()));
}

} // namespace

void addPoolingOperators(OperatorTable &table) {
  auto add = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    for (StringRef name : names)
      table.add(name, [=](Node &n) { return n.hasRank(0, 3, maxRank) ? expand(n) : Results(); });
  };
  add({"MaxPool", "GlobalMaxPool"}, expandMaxPool);
  add({"AveragePool", "GlobalAveragePool"}, expandAveragePool);
  add({"LpPool", "GlobalLpPool"}, expandLpPool);
  add({"LRN"}, expandLocalResponseNorm);
}

} // namespace ingot::onnx
