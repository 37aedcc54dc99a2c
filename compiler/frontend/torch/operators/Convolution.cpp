// Convolutions, and their kin.

#include "ops/compose/Convolution.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/base/SizeBounds.h"
#include "ops/compose/PullBack.h"

namespace ingot::torch {

namespace {

/// `weight` and the result are laid out as PyTorch has them.
Expr convolve(Node &n, Expr x, Expr weight, bool isTransposed) {
  int64_t rank = weight.rank() - 2;
  if (!n.hasRank(weight, 3) || !n.hasRank(x, rank + 1, rank + 2))
    return x;
  if (x.rank() == rank + 1)
    return unstack(convolve(n, insertAxis(x, 0), weight, isTransposed), 0, 0);
  ArrayRef<int64_t> shape = n.b.fixed(weight.sizes(), "the shape of its weight");
  bool isWord = n.find("padding").contains("as_string");
  ConvWindow window{n.perAxis("stride", rank, 1), n.perAxis("dilation", rank, 1),
                    isWord ? Integers(rank, 0) : n.perAxis("padding", rank, 0)};
  window.padAfter = window.padBefore;
  window.groups = n.perAxis("groups", 1, 1)[0];
  for (int64_t axis = 0; isWord && n.choice("padding", {"valid", "same"}) == "same" && axis < rank;
       ++axis) {
    int64_t total = saturatingMultiply(window.dilations[axis], shape[axis + 2] - 1);
    std::tie(window.padBefore[axis], window.padAfter[axis]) =
        std::pair(total / 2, total - total / 2);
  }
  Integers extra = n.perAxis("output_padding", rank, 0);
  Sizes own = x.sizes();
  own[1] = isTransposed ? shape[0] : Size(shape[1]) * window.groups;
  Expr image = toChannelsLast(x.conform(own)), filter = toFilter(weight);
  if (!n.require(isValidShape(Shape{shape[1], window.groups}), "the result is too large"))
    return x;
  Expr y =
      isTransposed ? transposedConv(image, filter, window, extra) : conv(image, filter, window);
  return n.ok() ? fromChannelsLast(n.has("bias") ? y + n.operand("bias") : y) : x;
}

Results expandConvolutionBackward(Node &n) {
  n.ignore({"bias_sizes", "output_mask"});
  Expr gradient = n[0].widened(), x = n[1].widened(), weight = n[2].widened();
  bool isTransposed = n.flag("transposed");
  if (!n.hasRank(gradient, 3))
    return {};
  return {pullBack([&](Expr own) { return convolve(n, own, weight, isTransposed); }, x, gradient),
          pullBack([&](Expr own) { return convolve(n, x, own, isTransposed); }, weight, gradient),
          gradient.sum(join({0, sequence(2, gradient.rank())})).reshape(gradient.sizes()[1])};
}

ConvWindow readColumnWindow(Node &n) {
  Integers padding = n.perAxis("padding", 2, 0);
  return {n.perAxis("stride", 2, 1), n.perAxis("dilation", 2, 1), padding, padding};
}

Expr expandImageToColumns(Node &n) {
  Expr x = n[0];
  Integers taps = n.perAxis("kernel_size", 2, 1);
  ConvWindow window = readColumnWindow(n);
  if (!n.hasRank(x, 3, 4))
    return x;
  Expr columns = imageToColumns(x.rank() == 3 ? insertAxis(x, 0) : x, taps, window);
  return x.rank() == 3 ? unstack(columns, 0, 0) : columns;
}

Expr expandColumnsToImage(Node &n) {
  Expr x = n.operand(0);
  Sizes size = n.sizes("output_size");
  Integers taps = n.perAxis("kernel_size", 2, 1);
  ConvWindow window = readColumnWindow(n);
  if (!n.hasRank(x, 2, 3) ||
      !n.require(size.size() == 2 && isValidShape(size), "it needs the two sizes of an image"))
    return x;
  Expr image = columnsToImage(x.rank() == 2 ? insertAxis(x, 0) : x, size, taps, window);
  return x.rank() == 2 ? unstack(image, 0, 0) : image;
}

} // namespace

void addConvolutionOperators(OperatorTable &table) {
  table.add("conv1d conv2d conv3d convolution",
            [](Node &n) { return convolve(n, n.operand(0), n.operand(1), n.flag("transposed")); });
  table.add("conv_transpose1d conv_transpose2d conv_transpose3d",
            [](Node &n) { return convolve(n, n.operand(0), n.operand(1), /*isTransposed=*/true); });
  table.add("convolution_backward", expandConvolutionBackward);
  table.add("im2col", expandImageToColumns);
  table.add("col2im", expandColumnsToImage);
}

} // namespace ingot::torch
