// Operators on sliding windows.

#include "ops/compose/Pooling.h"
#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Normalization.h"

namespace ingot::onnx {
namespace {

Pooling readPooling(Node &n) {
  Sizes size = n[0].sizes().dropFront(2);
  Window window(n, n.kind().contains("Global") ? size.shape()
                                               : n.sizes("kernel_shape", size.size(), 1));
  Pooling pooling(size.size());
  pooling.taps = window.taps;
  pooling.strides = window.strides;
  pooling.dilations = window.dilations;
  std::tie(pooling.padBefore, pooling.padAfter) = window.findPadding(size);
  if (n.flag("ceil_mode") && window.autoPad == "NOTSET")
    pooling.roundCountsUp(size);
  return pooling;
}

Results expandMaxPool(Node &n) {
  Pooling pooling = readPooling(n);
  double least = leastOf(n[0].dtype());
  Expr values = pooling.windows(toChannelsLast(n[0]), least, least),
       largest = pooling.reduce(values, ReduceKind::Max);
  if (!n.hasOutput(1))
    return fromChannelsLast(largest);

  // The first of the largest, whose position may be counted with the spatial axes in reverse.
  Expr first =
      fromChannelsLast(pooling.findFirst(values, largest, toChannelsLast(n.b.iota(n[0].sizes()))));
  if (n.flag("storage_order")) {
    Axes order = join({0, 1, Axes(llvm::reverse(sequence(2, n[0].rank())))});
    first = take(n.b.iota(permute(n[0].sizes(), order)).transpose(order).reshape(n[0].count()),
                 first, 0);
  }
  return {fromChannelsLast(largest), first};
}

Results expandAveragePool(Node &n) {
  Pooling pooling = readPooling(n);
  for (auto [overhang, dilation] : llvm::zip(pooling.overhang, pooling.dilations))
    n.require(overhang.max() <= 0 || dilation == 1 || !n.flag("count_include_pad"),
              "ONNX and ONNX Runtime disagree on whether count_include_pad counts what a dilated "
              "window reaches by ceil_mode; pad the data instead");
  return fromChannelsLast(pooling.average(toChannelsLast(n[0]), n.flag("count_include_pad")));
}

Results expandLpPool(Node &n) {
  Pooling pooling = readPooling(n);
  auto p = static_cast<double>(n.positive("p", 2));
  return fromChannelsLast(pooling.norm(toChannelsLast(n[0]), p));
}

/// A window has one size in every run, so this reduces the axes themselves.
Results poolVaryingImage(Node &n) {
  for (const Size &size : n[0].sizes().dropFront(2))
    n.requireAtMost(1, size, "the image may not be empty");
  Expr x = toChannelsLast(n[0]);
  Axes axes = sequence(1, n[0].rank() - 1);
  if (n.kind() == "GlobalMaxPool")
    return fromChannelsLast(n.b.create<ReduceOp>(ReduceKind::Max, x, axes, /*first_wins=*/true));
  if (n.kind().ends_with("GlobalAveragePool"))
    return fromChannelsLast(x.mean(axes));
  auto p = static_cast<double>(n.positive("p", 2));
  Expr total = apply<PowOp>(apply<AbsOp>(x.widened()), p).sum(axes);
  return fromChannelsLast(apply<PowOp>(total, 1 / p).cast(x.dtype()));
}

Results expandLocalResponseNorm(Node &n) {
  int64_t size = n.positive("size");
  double alpha = n.real("alpha", 1e-4), beta = n.real("beta", 0.75), bias = n.real("bias", 1);
  return fromChannelsLast(localResponseNorm(toChannelsLast(n[0]), size, alpha, beta, bias));
}

} // namespace

void addPoolingOperators(OperatorTable &table) {
  auto add = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    for (StringRef name : names)
      table.add(name, [=](Node &n) {
        if (!n.hasRank(0, 3, maxRank))
          return Results();
        bool coversAll = name.starts_with("Global");
        return coversAll && !n[0].sizes().dropFront(2).isFixed() ? poolVaryingImage(n) : expand(n);
      });
  };
  add({"MaxPool", "GlobalMaxPool"}, expandMaxPool);
  add({"AveragePool", "GlobalAveragePool"}, expandAveragePool);
  add({"LpPool", "GlobalLpPool"}, expandLpPool);
  add({"LRN"}, expandLocalResponseNorm);
}

} // namespace ingot::onnx
