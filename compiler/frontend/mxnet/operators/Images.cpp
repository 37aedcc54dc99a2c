// Resizing and preparing images.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Sampling.h"

#include <cmath>

namespace ingot::mxnet {
namespace {

Expr resizeLinearly(Expr x, int64_t axis, const Size &size, bool alignsCorners) {
  if (x.builder().failed() || x.sizes()[axis] == size)
    return x;
  ExprBuilder &b = x.builder();
  Size old = x.sizes()[axis];
  Expr pixel = b.iota(size).cast(DType::F64), at;
  // A single pixel lies on the first one, whatever the rule.
  Size hasSteps = minOf(size - 1, 1);
  if (alignsCorners || size == 1) {
    at = pixel * (Quantity(b, old - 1) / Quantity(b, maxOf(size - 1, 1)) * Quantity(b, hasSteps));
  } else {
    at = (pixel + 0.5) * (Quantity(b, old) / Quantity(b, size)) - 0.5;
    at = hasSteps == 1 ? at : at * Quantity(b, hasSteps);
  }
  Taps taps = Taps::withEdges(at, old);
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

/// In float32 and rounded down, as MXNet has it.
int64_t scaleExtent(int64_t size, float scale) {
  float extent = static_cast<float>(size) * scale;
  return extent >= 0 && extent < static_cast<float>(maxElements) ? static_cast<int64_t>(extent) : 0;
}

/// A size that varies is scaled by a fraction, which must give the same all over its range.
Size scaleExtent(Node &n, const Size &size, float scale) {
  constexpr int64_t largestDenominator = 1 << 12, largestExactSize = 1 << 24;
  if (size.isFixed() || scaleExtent(size.max(), scale) == 0)
    return scaleExtent(size.max(), scale);
  for (int64_t below = 1; below <= largestDenominator; ++below) {
    double above = std::round(static_cast<double>(scale) * static_cast<double>(below));
    if (static_cast<float>(above / static_cast<double>(below)) != scale)
      continue;
    auto factor = static_cast<int64_t>(above);
    auto agrees = [&](int64_t each) { return each * factor / below == scaleExtent(each, scale); };
    if (std::max(size.max(), factor) <= largestExactSize &&
        llvm::all_of(llvm::seq_inclusive(std::max<int64_t>(size.min(), 0), size.max()), agrees))
      return size * factor / below;
    break;
  }
  return n.b.fixed(size, llvm::formatv("no fraction rounds as the scale {0} does, so the size "
                                       "that it scales",
                                       std::to_string(scale)));
}

Size resizedExtent(Node &n, int64_t axis) {
  StringRef mode = resizeMode(n), key = axis == 2 ? "height" : "width";
  Size old = n[0].sizes()[axis];
  auto scaled = [&](const Size &size) {
    return scaleExtent(n, size, static_cast<float>(n.real(("scale_" + key).str())));
  };
  if (mode == "size")
    return n.has("scale_height") ? scaled(old) : n.integer(key, 1);
  if (mode == "odd_scale")
    return scaled(old - old % 2) + old % 2;
  if (mode == "like")
    return n[1].sizes()[axis];
  Size change = (old + static_cast<int>(mode.contains("odd"))) % 2;
  return mode.ends_with("up") ? old + change : old - change;
}

Results expandBilinearResize(Node &n) {
  if (!n.require(n[0].rank() == 4 && n[n.inputCount() - 1].rank() == 4,
                 "the inputs must have 4 axes"))
    return {};
  Expr x = n[0].moveAxis(1, 3).widened();
  for (int64_t axis : {3, 2})
    if (Size size = resizedExtent(n, axis);
        n.require(n.needAtMost(1, size), "the result would be empty"))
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
  return (centred / perChannel("std", 1)).broadcast(n[0].sizes());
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
                     n.needElements(n[0]) && isValidShape({size[0], n[0].count().max()}),
                 "it needs an image, and one or two positive sizes") ||
      !n.require(isNearest || isFloat(n[0].dtype()),
                 "OpenCV's rounding of integer images is not supported"))
    return {};
  Sizes old = n[0].sizes().slice(first, 2);
  Sizes wanted{size.back(), size.front()};
  // The shorter side gets the size.
  if (size.size() == 1 && n.flag("keep_ratio", false))
    for (int64_t i : {0, 1})
      wanted[i] = maxOf(old[i] * size[0] / old[1 - i], size[0]);
  Expr x = n[0];
  for (int64_t i : {1, 0})
    x = isNearest ? take(x, n.b.iota(wanted[i]) * n.number(old[i]) / n.number(wanted[i]), first + i)
                  : resizeLinearly(x, first + i, wanted[i], /*alignsCorners=*/false);
  return x;
}

/// Moves square blocks of pixels into the channels, or back.
template <bool toDepth>
Results expandBlocks(Node &n) {
  int64_t side = n.positive("block_size");
  Sizes s = n[0].sizes();
  if (!n.require(s.size() == 4 &&
                     (toDepth ? n.needMultiple(s[2], side) && n.needMultiple(s[3], side)
                              : n.needMultiple(s[1], Size(side) * side)) &&
                     n.needElements(s),
                 "block_size does not divide data of shape " + s.str()))
    return {};
  if (toDepth)
    return n[0]
        .conform({s[0], s[1], s[2] / side * side, s[3] / side * side})
        .reshape({s[0], s[1], s[2] / side, side, s[3] / side, side})
        .transpose({0, 3, 5, 1, 2, 4})
        .reshape({s[0], s[1] * side * side, s[2] / side, s[3] / side});
  return n[0]
      .conform({s[0], s[1] / side / side * side * side, s[2], s[3]})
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
