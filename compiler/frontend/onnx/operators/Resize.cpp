// Resizing, one axis at a time. Positions and weights follow from shapes, so they are hoisted
// where those are fixed.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Resampling.h"

#include <cmath>

namespace ingot::onnx {
namespace {

struct Axis {
  int64_t number;
  Size from, to;
  /// `to / from` as a ratio that may be inexact, and the part of the axis to take.
  Quantity above = 1, below = 1;
  double start = 0, end = 1;

  Quantity scale() const { return above / below; }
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
      return axis.from == axis.to && axis.scale().fixed() == 1 && axis.start == 0 && axis.end == 1;
    });
    Sizes shape = n[0].sizes();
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
      Expr at = findSources(axis), last = at.filled(axis.from - 1);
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
    SmallVector<Quantity> scales = readScales();
    SmallVector<double> region =
        transform == "tf_crop_and_resize" ? n.constantReals(1) : SmallVector<double>();
    Sizes sizes = n.inputShape(3);
    if (!n.require(scales.empty() != sizes.empty() &&
                       scales.size() + sizes.size() == numbers.size() &&
                       (region.empty() || region.size() == 2 * numbers.size()),
                   "it needs either a scale or a size for each of its axes"))
      return {};
    SmallVector<Axis> axes;
    for (auto [i, number] : llvm::enumerate(numbers)) {
      Axis &axis = axes.emplace_back(number, n[0].sizes()[number]);
      if (sizes.empty())
        axis.above = scales[i];
      else if (axis.to = sizes[i]; axis.to != axis.from || axis.to.isFixed())
        std::tie(axis.above, axis.below) =
            std::pair(Quantity(n.b, axis.to), Quantity(n.b, axis.from));
      if (!region.empty())
        std::tie(axis.start, axis.end) = std::pair(region[i], region[i + numbers.size()]);
    }
    StringRef policy =
        n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy != "stretch" && !sizes.empty())
      keepRatio(axes, /*takesLeast=*/policy == "not_larger");
    for (Axis &axis : axes)
      measure(axis, /*hasSize=*/!sizes.empty());
    return axes;
  }

  SmallVector<Quantity> readScales() {
    size_t input = isEarly ? 1 : 2;
    if (n.has("scales") || !n[input] ||
        !(n.followsVaryingSizes(n[input]) || n.followsData(n[input])))
      return llvm::to_vector_of<Quantity>(n.has("scales") ? n.reals("scales")
                                                          : n.constantReals(input));
    SmallVector<Quantity> scales;
    for (int64_t i = 0; n.hasRank(input, 1) && i <= static_cast<int64_t>(maxRank) &&
                        i < n.fixed(n[input].count(), "the number of scales");
         ++i) {
      Expr scale = unstack(n[input], 0, i);
      std::optional<Tensor> known =
          n.followsData(scale) ? n.findLiteral(n[input], i) : n.given(scale);
      scales.push_back(known ? known->real(0) : Quantity(scale));
    }
    return scales;
  }

  /// Gives every axis the least or the greatest of their scales.
  void keepRatio(llvm::MutableArrayRef<Axis> axes, bool takesLeast) {
    for (const Axis &axis : axes)
      for (const Size &size : {axis.from, axis.to})
        n.fixed(size, "with keep_aspect_ratio_policy, a size");
    auto isLess = [](const Axis &a, const Axis &b) {
      return a.scale().fixed() < b.scale().fixed();
    };
    Axis lead = *(takesLeast ? llvm::min_element(axes, isLess) : llvm::max_element(axes, isLess));
    for (Axis &axis : axes)
      std::tie(axis.above, axis.below) = std::pair(lead.above, lead.below);
  }

  /// Finds and checks the size of the result.
  void measure(Axis &axis, bool hasSize) {
    std::string misfit = "axis " + std::to_string(axis.number) + " cannot have that size";
    std::optional<double> scale = axis.scale().fixed();
    if (axis.from == 0 && (!hasSize || axis.above.fixed() == 0)) {
      // An empty axis stays so.
      std::tie(axis.to, axis.above, axis.below) = std::tuple(0, 1, 1);
    } else if (!n.require(scale.value_or(1) > 0, misfit)) {
      axis.to = 1;
    } else if (scale && axis.from.isFixed()) {
      double length = (Quantity(n.b, axis.from) * axis.above / axis.below).fixed().value_or(NAN);
      length = hasSize ? length + 0.5 : static_cast<float>(length);
      bool isValid = n.require(length >= 0 && length < static_cast<double>(maxElements), misfit);
      axis.to = isValid ? static_cast<int64_t>(length) : 1;
    } else if (hasSize) {
      n.requireAtMost(minOf(axis.from, 1), axis.to, misfit);
    } else if (scale == 1) {
      axis.to = axis.from;
    } else {
      Expr from = n.b.constant(DType::F32, {}, axis.from);
      Sizes length =
          n.sizesIn(from * axis.above.like(from), "the scale of axis " + Twine(axis.number));
      axis.to = length.empty() ? 1 : length[0];
    }
  }

  /// Where in the input each position of the result lies.
  Expr findSources(const Axis &axis) {
    Expr at = n.b.iota(axis.to).cast(DType::F64);
    Quantity from(n.b, axis.from), to(n.b, axis.to), gaps(n.b, maxOf(axis.to - 1, 1));
    Operand above = axis.above.like(at), below = axis.below.like(at);
    // Two of the ways treat a result of one position apart.
    auto unlessSingle = [&](Expr usual, const Quantity &single) {
      Size isSingle = whetherEqual(axis.to, 1);
      if (isSingle.isFixed())
        return isSingle == 0 ? usual : single.fill(at);
      return select(n.b.constant(DType::Bool, {}, isSingle), single.like(at), usual);
    };
    if (transform == "asymmetric")
      return at * below / above;
    if (transform == "align_corners")
      return axis.to == 1 ? at : at * (from - 1).like(at) / gaps.like(at);
    if (transform == "tf_crop_and_resize") {
      Quantity width = (axis.end - axis.start) * (from - 1);
      return unlessSingle(at * width.like(at) / gaps.like(at), width / 2) +
             (axis.start * (from - 1)).like(at);
    }
    if (transform == "pytorch_half_pixel" && axis.to == 1)
      return at;
    Quantity offset =
        transform == "half_pixel_symmetric" ? from / 2 * (1 - to / (from * axis.scale())) : 0;
    Expr sources = (at + 0.5) * below / above +
                   (transform == "tf_half_pixel_for_nn" ? 0 : offset - 0.5).like(at);
    // An axis whose size stays is left as it is, which this way alone does not do by itself.
    if (transform == "tf_half_pixel_for_nn" && !axis.scale().fixed())
      return select(equal(axis.scale().fill(at), 1), at, sources);
    return transform == "pytorch_half_pixel" ? unlessSingle(sources, 0) : sources;
  }

  Expr findNearest(const Axis &axis, Expr at) {
    // A scale is a float32, so a position that is whole but for its rounding counts as whole.
    at = at.cast(DType::F32);
    StringRef rounding =
        n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    if (isEarly && !axis.scale().fixed()) {
      Expr shrinks = axis.scale().fill(at) < 1, up = ceiling(at);
      return select(shrinks, up, apply<FloorOp>(at));
    }
    if (isEarly)
      rounding = axis.scale().fixed() < 1 ? "ceil" : "floor";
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
    bool isSlice = first >= 0 && step > 0 && isLess(known->integer(count - 1), x.sizes()[place]) &&
                   llvm::all_of(llvm::seq(count), isInStep);
    return isSlice ? x.sliceAxis(place, first, count, step) : take(x, pixels, place);
  }

  Expr interpolate(Expr x, int64_t place, const Axis &axis, Expr at) {
    return Resampling{.isCubic = mode == "cubic",
                      .coefficient = n.real("cubic_coeff_a", -0.75),
                      .narrowing = n.flag("antialias") ? axis.scale().combine<MinOp>(1) : 1,
                      .excludesOutside = n.flag("exclude_outside")}
        .along(x, place, at);
  }

  Node &n;
  /// Upsample, and the first Resize, have only scales.
  bool isEarly;
  StringRef mode, transform;
};

} // namespace

void addResizeOperators(OperatorTable &table) {
  for (StringRef name : {"Resize", "Upsample"})
    table.add(name, [](Node &n) { return Resizer(n).run(); });
}

} // namespace ingot::onnx
