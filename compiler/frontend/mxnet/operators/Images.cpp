// Resizing and preparing images.

#include "compiler/frontend/mxnet/operators/Sampling.h"
#include "compiler/frontend/mxnet/reader/Operator.h"

#include <cmath>

namespace ingot::mxnet {
namespace {

Expr resizeLinearly(Expr x, int64_t axis, int64_t size, bool alignsCorners) {
  if (x.builder().failed() || x.shape()[axis] == size)
    return x;
  int64_t old = x.shape()[axis];
  auto from = static_cast<double>(old), to = static_cast<double>(size);
  Expr pixel = x.builder().iota(size).cast(DType::F64);
  Taps taps = Taps::withEdges(alignsCorners || size == 1
                                  ? pixel * ((from - 1) / std::max(to - 1, 1.0) * (size > 1))
                                  : (pixel + 0.5) * (from / to) - 0.5,
                              old);
  auto term = [&](size_t i) {
    Expr weight = taps.weights[i].cast(x.dtype()).alongAxis(axis, x.rank());
    return take(x, taps.pixels[i], axis) * weight;
  };
  Expr first = term(0);
  return first + term(1);
}

StringRef resizeMode(Settings &s) {
  return s.choice("mode", {"size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down",
                           "to_odd_up"});
}

int64_t resizedExtent(Node &n, int64_t axis) {
  StringRef mode = resizeMode(n), key = axis == 2 ? "height" : "width";
  int64_t old = n[0].shape()[axis];
  // In float32, as MXNet has it.
  auto scaled = [&](int64_t size) {
    float extent = static_cast<float>(size) * static_cast<float>(n.real(("scale_" + key).str()));
    return extent >= 0 && extent < static_cast<float>(maxElements) ? static_cast<int64_t>(extent)
                                                                   : 0;
  };
  if (mode == "size")
    return n.has("scale_height") ? scaled(old) : n.integer(key, 1);
  if (mode == "odd_scale")
    return scaled(old - old % 2) + old % 2;
  if (mode == "like")
    return n[1].shape()[axis];
  bool suits = (old % 2 == 1) == mode.contains("odd");
  return suits ? old : old + (mode.ends_with("up") ? 1 : -1);
}

Results expandBilinearResize(Node &n) {
  if (!n.require(n[0].rank() == 4 && n[n.inputCount() - 1].rank() == 4,
                 "the inputs must have 4 axes"))
    return {};
  Expr x = n[0].moveAxis(1, 3).widened();
  for (int64_t axis : {3, 2})
    if (int64_t size = resizedExtent(n, axis); n.require(size > 0, "the result would be empty"))
      x = resizeLinearly(x, axis - 1, size, n.flag("align_corners", true));
  return x.cast(n[0].dtype()).moveAxis(3, 1);
}

InputNames listResizeInputs(Settings &s) {
  return resizeMode(s) == "like" ? InputNames{"data", "like"} : InputNames{"data"};
}

/// Calls `expand` with the first of the three axes of one image, which may be one of a batch.
template <Results (*expand)(Node &, int64_t)>
Results onImage(Node &n) {
  bool suits = n.require(n[0].rank() == 3 || n[0].rank() == 4, "the data must have 3 or 4 axes");
  return suits ? expand(n, n[0].rank() - 3) : Results();
}

Results toTensor(Node &n, int64_t first) {
  return (n[0].cast(DType::F32) / 255).moveAxis(first + 2, first);
}

Results normalize(Node &n, int64_t first) {
  auto perChannel = [&](StringRef key, double fallback) {
    return literal(n.b, n[0].dtype(), n.reals(key, fallback)).alongAxis(first, n[0].rank());
  };
  Expr centred = n[0] - perChannel("mean", 0);
  return (centred / perChannel("std", 1)).broadcast(n[0].shape());
}

Results crop(Node &n, int64_t first) {
  return n[0]
      .sliceAxis(first, n.integer("y"), n.positive("height"))
      .sliceAxis(first + 1, n.integer("x"), n.positive("width"));
}

Results flipAcross(Node &n, int64_t first) { return reverse(n[0], first + 1); }
Results flipDown(Node &n, int64_t first) { return reverse(n[0], first); }

/// OpenCV's nearest and linear rules.
Results resize(Node &n, int64_t first) {
  Shape size = n.integers("size");
  bool isNearest = n.choice("interp", {"1", "0"}) == "0";
  if (!n.require((size.size() == 1 || size.size() == 2) && *llvm::min_element(size) > 0 &&
                     n[0].size() > 0 && isValidShape({size[0], n[0].size()}),
                 "it needs an image, and one or two positive sizes") ||
      !n.require(isNearest || isFloat(n[0].dtype()),
                 "OpenCV's rounding of integer images is not supported"))
    return {};
  ArrayRef<int64_t> old = n[0].shape().slice(first, 2);
  Shape wanted{size.back(), size.front()};
  if (size_t longer = old[1] > old[0]; size.size() == 1 && n.flag("keep_ratio", false))
    wanted[longer] = old[longer] * size[0] / old[1 - longer];
  Expr x = n[0];
  for (int64_t i : {1, 0})
    x = isNearest ? take(x,
                         n.b.iota(wanted[i]) * static_cast<double>(old[i]) /
                             static_cast<double>(wanted[i]),
                         first + i)
                  : resizeLinearly(x, first + i, wanted[i], /*alignsCorners=*/false);
  return x;
}

/// Moves square blocks of pixels into the channels, or back.
template <bool toDepth>
Results expandBlocks(Node &n) {
  int64_t side = n.positive("block_size");
  ArrayRef<int64_t> s = n[0].shape();
  if (!n.require(s.size() == 4 &&
                     (toDepth ? s[2] % side == 0 && s[3] % side == 0
                              : s[1] % side == 0 && s[1] / side % side == 0) &&
                     n[0].size() > 0,
                 "block_size does not divide data of shape " + formatShape(s)))
    return {};
  if (toDepth)
    return n[0]
        .reshape({s[0], s[1], s[2] / side, side, s[3] / side, side})
        .transpose({0, 3, 5, 1, 2, 4})
        .reshape({s[0], s[1] * side * side, s[2] / side, s[3] / side});
  return n[0]
      .reshape({s[0], side, side, s[1] / side / side, s[2], s[3]})
      .transpose({0, 3, 4, 1, 5, 2})
      .reshape({s[0], s[1] / side / side, s[2] * side, s[3] * side});
}

} // namespace

void addImageOperators(OperatorTable &table) {
  table.add({"_contrib_BilinearResize2D"},
            {expandBilinearResize, {}, dtypeOfFirstInput, listResizeInputs});
  table.add({"space_to_depth"}, {expandBlocks<true>});
  table.add({"depth_to_space"}, {expandBlocks<false>});
  auto add = [&](StringRef name, Results (*expand)(Node &)) {
    table.add({name, ("_npx_" + name).str()}, {.expand = expand, .constrain = unconstrained});
  };
  add("_image_to_tensor", onImage<toTensor>);
  add("_image_normalize", onImage<normalize>);
  add("_image_crop", onImage<crop>);
  add("_image_resize", onImage<resize>);
  add("_image_flip_left_right", onImage<flipAcross>);
  add("_image_flip_top_bottom", onImage<flipDown>);
}

} // namespace ingot::mxnet
