// Resizing, one axis at a time. Positions and weights follow from shapes, so they are hoisted.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"

#include <cmath>

namespace ingot::onnx {
namespace {

struct Axis {
  int64_t number, from, to;
  /// `to / from` as a ratio that may be inexact, and the part of the axis to take.
  double above, below, start = 0, end = 1;

  double scale() const { return above / below; }
};

class Resizer {
public:
  explicit Resizer(Node &n)
      : n(n), isEarly(n.kind() == "Upsample" || n.opset < 11),
        mode(n.choice("mode", {"nearest", "linear", "cubic"})),
        transform(isEarly ? "asymmetric"
                          : n.choice("coordinate_transformation_mode",
                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                      "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                      "tf_crop_and_resize"})) {}

  Results run() {
    SmallVector<Axis> axes = readAxes();
    llvm::erase_if(axes, [&](const Axis &axis) {
      return axis.from == axis.to && axis.scale() == 1 && axis.start == 0 && axis.end == 1;
    });
    Shape shape(n[0].shape());
    for (const Axis &axis : axes)
      shape[axis.number] = axis.to;
    if (!n.ok() || llvm::is_contained(shape, 0))
      return n.b.constant(n[0].dtype(), shape, 0);
    // Whole pixels are then vectors, and the transposes cancel those of the convolutions around.
    bool isImage =
        n[0].rank() > 2 && llvm::all_of(axes, [](const Axis &axis) { return axis.number >= 2; });
    Expr x = isImage ? toChannelsLast(n[0]) : n[0], isInside;
    bool interpolates = mode != "nearest", isIntegral = !isFloat(x.dtype());
    x = interpolates ? (isIntegral ? x.cast(DType::F64) : x.widened()) : x;
    for (const Axis &axis : llvm::reverse(axes)) {
      int64_t place = axis.number - isImage;
      Expr at = findSources(axis), last = at.filled(static_cast<double>(axis.from - 1));
      x = interpolates ? interpolate(x, place, axis, at) : pick(x, place, findNearest(axis, at));
      if (Expr isAfterStart = at >= 0; transform == "tf_crop_and_resize") {
        Expr own = (isAfterStart & (at <= last)).alongAxis(place, x.rank());
        isInside = isInside ? isInside & own : own;
      }
    }
    x = isInside ? select(isInside, x, n.real("extrapolation_value")) : x;
    if (interpolates && isIntegral) {
      Expr least = extreme(n.b, n[0].dtype(), {}, /*greatest=*/false).cast(DType::F64);
      x = clamp(roundToEven(x), least,
                extreme(n.b, n[0].dtype(), {}, /*greatest=*/true).cast(DType::F64));
    }
    x = x.cast(n[0].dtype());
    return isImage ? fromChannelsLast(x) : x;
  }

private:
  SmallVector<Axis> readAxes() {
    Integers numbers =
        n.has("axes") ? n.resolve(n.integers("axes"), n[0].rank()) : sequence(0, n[0].rank());
    SmallVector<double> scales =
        n.has("scales") ? n.reals("scales") : n.constantReals(isEarly ? 1 : 2);
    SmallVector<double> region =
        transform == "tf_crop_and_resize" ? n.constantReals(1) : SmallVector<double>();
    Shape sizes = n.constantIntegers(3);
    if (!n.require(scales.empty() != sizes.empty() &&
                       scales.size() + sizes.size() == numbers.size() &&
                       (region.empty() || region.size() == 2 * numbers.size()),
                   "it needs either a scale or a size for each of its axes"))
      return {};
    SmallVector<Axis> axes;
    for (auto [i, number] : llvm::enumerate(numbers)) {
      int64_t from = n[0].shape()[number];
      Axis &axis = axes.emplace_back(number, from, 0,
                                     sizes.empty() ? scales[i] : static_cast<double>(sizes[i]),
                                     sizes.empty() ? 1 : static_cast<double>(from));
      if (!region.empty())
        std::tie(axis.start, axis.end) = std::pair(region[i], region[i + numbers.size()]);
    }
    StringRef policy =
        n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    auto isLess = [](const Axis &a, const Axis &b) { return a.scale() < b.scale(); };
    bool keepsRatio = policy != "stretch" && !sizes.empty();
    Axis lead = keepsRatio ? *(policy == "not_larger" ? llvm::min_element(axes, isLess)
                                                      : llvm::max_element(axes, isLess))
                           : Axis();
    for (Axis &axis : axes) {
      if (keepsRatio)
        std::tie(axis.above, axis.below) = std::pair(lead.above, lead.below);
      double length = static_cast<double>(axis.from) * axis.above / axis.below;
      length = sizes.empty() ? static_cast<float>(length) : length + 0.5;
      // An empty axis stays so.
      if (axis.from == 0 && (sizes.empty() || axis.above == 0))
        std::tie(length, axis.above, axis.below) = std::tuple(0, 1, 1);
      n.require(length >= 0 && length < static_cast<double>(maxElements) && axis.scale() > 0,
                "axis " + Twine(axis.number) + " cannot have that size");
      axis.to = n.ok() ? static_cast<int64_t>(length) : 1;
    }
    return axes;
  }

  /// Where in the input each position of the result lies.
  Expr findSources(const Axis &axis) {
    Expr at = n.b.iota(axis.to).cast(DType::F64);
    auto from = static_cast<double>(axis.from);
    auto to = static_cast<double>(axis.to);
    if (transform == "asymmetric")
      return at * axis.below / axis.above;
    if (transform == "align_corners")
      return axis.to == 1 ? at : at * (from - 1) / (to - 1);
    if (transform == "tf_crop_and_resize") {
      double width = (axis.end - axis.start) * (from - 1);
      return (axis.to == 1 ? at.filled(width / 2) : at * width / (to - 1)) +
             axis.start * (from - 1);
    }
    if (transform == "pytorch_half_pixel" && axis.to == 1)
      return at;
    double offset =
        transform == "half_pixel_symmetric" ? from / 2 * (1 - to / (from * axis.scale())) : 0;
    return (at + 0.5) * axis.below / axis.above +
           (transform == "tf_half_pixel_for_nn" ? 0 : offset - 0.5);
  }

  Expr findNearest(const Axis &axis, Expr at) {
    // A scale is a float32, so a position that is whole but for its rounding counts as whole.
    at = at.cast(DType::F32);
    StringRef rounding =
        n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    if (isEarly)
      rounding = axis.scale() < 1 ? "ceil" : "floor";
    if (rounding.starts_with("round"))
      return rounding.ends_with("floor") ? ceiling(at - 0.5) : apply<FloorOp>(at + 0.5);
    return rounding == "floor" ? apply<FloorOp>(at) : ceiling(at);
  }

  /// Pixels that are evenly spaced are a slice.
  Expr pick(Expr x, int64_t place, Expr pixels) {
    std::optional<Tensor> known = n.known(pixels);
    if (!known || known->size() < 2)
      return take(x, pixels, place);
    int64_t count = known->size(), first = known->integer(0), step = known->integer(1) - first;
    auto isInStep = [&](int64_t i) { return known->integer(i) == first + i * step; };
    bool isSlice = first >= 0 && step > 0 && known->integer(count - 1) < x.shape()[place] &&
                   llvm::all_of(llvm::seq(count), isInStep);
    return isSlice ? x.sliceAxis(place, first, count, step) : take(x, pixels, place);
  }

  Expr interpolate(Expr x, int64_t place, const Axis &axis, Expr at) {
    constexpr int64_t mostWrittenOut = 4;
    double narrowing = n.flag("antialias") ? std::min(axis.scale(), 1.0) : 1;
    auto reach = static_cast<int64_t>(std::ceil((mode == "cubic" ? 2 : 1) / narrowing)),
         taps = 2 * reach;
    Expr centre = insertAxis(at, 1),
         offsets = positions(n.b, taps, 1, 2, DType::F64) - static_cast<double>(reach - 1);
    Expr pixels = apply<FloorOp>(centre) + offsets,
         distance = apply<AbsOp>(pixels - centre) * narrowing;
    Expr weights = mode == "cubic" ? cubicWeight(distance, n.real("cubic_coeff_a", -0.75))
                                   : apply<ReluOp>(1 - distance);
    if (n.flag("exclude_outside"))
      weights =
          select(equal(clamp(pixels, 0, static_cast<double>(axis.from - 1)), pixels), weights, 0);
    if (n.flag("exclude_outside") || narrowing < 1)
      weights = weights / weights.sum(1);
    weights = weights.cast(x.dtype());
    // A pixel that is left out, or out of the filter's reach, must not pass on a NaN.
    bool leavesOut = n.flag("exclude_outside") || narrowing < 1;
    auto weigh = [&](Expr near, Expr weight) {
      Expr term = near * weight;
      return leavesOut ? select(equal(weight, 0), 0, term) : term;
    };
    if (taps > mostWrittenOut) {
      Expr near = take(x, pixels, place);
      Shape aligned = join({axis.to, taps, Shape(std::max<int64_t>(x.rank() - place - 1, 0), 1)});
      return unstack(weigh(near, weights.reshape(aligned)).sum(place + 1), place + 1, 0);
    }
    Expr total;
    for (int64_t tap = 0; tap < taps; ++tap) {
      Expr near = take(x, unstack(pixels, 1, tap), place);
      Expr term = weigh(near, unstack(weights, 1, tap).alongAxis(place, x.rank()));
      total = total ? total + term : term;
    }
    return total;
  }

  Node &n;
  /// Upsample, and the first Resize, have only scales.
  bool isEarly;
  StringRef mode, transform;
};

} // namespace

Expr cubicWeight(Expr distance, double a) {
  Expr near = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  Expr far =
      select(distance < 2, ((distance * a - 5 * a) * distance + 8 * a) * distance - 4 * a, 0);
  return select(distance <= 1, near, far);
}

void addResizeOperators(OperatorTable &table) {
  for (StringRef name : {"Resize", "Upsample"})
    table.add(name, [](Node &n) { return Resizer(n).run(); });
}

} // namespace ingot::onnx
