// Operators that cut tensors apart, join them and pad them.

#include "compiler/frontend/common/Import.h"
#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/BatchProbe.h"

namespace ingot::mxnet {
namespace {

/// One axis of `x`, cut as Python cuts `x[begin:end:step]`.
Expr slicePython(Expr x, int64_t axis, std::optional<int64_t> begin, std::optional<int64_t> end,
                 int64_t step) {
  Size size = x.sizes()[axis], least = step > 0 ? 0 : -1, most = size + least;
  if (size.isFixed())
    dependOnBounds(x.builder(), size.constant(), begin.value_or(0), end.value_or(0));
  else if (begin.value_or(0) != 0 || end)
    dependOnNumber(x.builder(), size.largestFixedFactor());
  auto resolve = [&](std::optional<int64_t> at, const Size &fallback) {
    return !at ? fallback : (*at < 0 ? maxOf(*at + size, least) : minOf(*at, most));
  };
  // A start beyond the end needs no clamp, since nothing is taken from there.
  Size first = step > 0 && begin >= 0 ? *begin : resolve(begin, step > 0 ? least : most);
  Size span = resolve(end, step > 0 ? most : least) - first;
  Size count = maxOf(ceilDiv(step > 0 ? span : -span, std::abs(step)), 0);
  return count == 0 ? x.sliceAxis(axis, 0, 0) : x.sliceAxis(axis, first, count, step);
}

Expr sliceAsListed(Node &n, Expr x) {
  auto begins = n.optionalIntegers("begin"), ends = n.optionalIntegers("end");
  auto steps = n.optionalIntegers("step");
  if (!n.require(begins.size() == ends.size() && std::ssize(begins) <= x.rank() &&
                     (steps.empty() || steps.size() == begins.size()),
                 "begin, end and step must have one length, at most the data's rank") ||
      !n.require(!llvm::is_contained(steps, 0), "step cannot be 0"))
    return x;
  steps.resize(begins.size());
  for (int64_t axis = 0; axis < std::ssize(begins) && !n.b.failed(); ++axis)
    x = slicePython(x, axis, begins[axis], ends[axis], steps[axis].value_or(1));
  return x;
}

/// Slices a tensor of positions to learn which elements are replaced.
Results expandAssign(Node &n) {
  Expr targets = sliceAsListed(n, n.b.iota(n[0].sizes()));
  if (!n.require(n.inputCount() == 1 || n.needShape(n[1], targets.sizes()),
                 "the new values must have the slice's shape, " + targets.sizes().str()) ||
      targets.count() == 0)
    return n[0];
  Expr fresh =
      n.inputCount() == 1 ? n.b.constant(n[0].dtype(), targets.sizes(), n.real("scalar", 0)) : n[1];
  return scatterRows(n[0].reshape(n[0].count()), targets, fresh, std::nullopt)
      .reshape(n[0].sizes());
}

Results expandSliceAxis(Node &n) {
  int64_t axis = n.axis("axis", {}, n[0].rank());
  if (!n.ok())
    return {};
  Size size = n[0].sizes()[axis];
  auto resolve = [&](int64_t at) { return at < 0 ? size + at : at; };
  Size begin = resolve(n.integer("begin")), end = n.has("end") ? resolve(n.integer("end")) : size;
  if (!n.require(n.needAtMost(0, begin) && n.needAtMost(begin, end) && n.needAtMost(end, size),
                 "cannot take " + begin.str() + " to " + end.str() + " from an axis of size " +
                     size.str()))
    return {};
  return n[0].sliceAxis(axis, begin, end - begin);
}

Results expandSliceLike(Node &n) {
  Axes axes = n.axes("axes", n[0].rank());
  if (axes.empty())
    axes = sequence(0, n[0].rank());
  Expr x = n[0];
  for (int64_t axis : axes)
    if (n.require(axis < n[1].rank(), "shape_like has no axis " + Twine(axis)))
      x = x.sliceAxis(axis, 0, n[1].sizes()[axis]);
  return x;
}

Results expandCrop(Node &n) {
  if (!n.require(n.inputCount() <= 2 && n[0].rank() == 4 && n[n.inputCount() - 1].rank() == 4,
                 "it needs one or two inputs of 4 axes"))
    return {};
  Sizes size = n.inputCount() == 2 ? n[1].sizes().takeBack(2) : Sizes(n.sizes("h_w", 2, 0));
  Sizes corner = n.sizes("offset", 2, 0);
  Expr x = n[0];
  for (int64_t i : {0, 1}) {
    n.require(n.needAtMost(1, size[i]), "h_w must be positive");
    if (n.flag("center_crop", false))
      corner[i] = maxOf(n[0].sizes()[2 + i] - size[i], 0) / 2;
    x = x.sliceAxis(2 + i, corner[i], size[i]);
  }
  return x;
}

Results expandReverse(Node &n) {
  Expr x = n[0];
  for (int64_t axis : n.axes("axis", x.rank()))
    x = reverse(x, axis);
  return x;
}

/// Shares the sizes of every axis but one between `values`.
void shareOtherAxes(PendingNode &n, ArrayRef<Value> values, StringRef axisKey) {
  std::optional<Sizes> shape;
  for (Value value : llvm::concat<const Value>(values, values)) {
    if (shape)
      n.expectShape(value, *shape);
    shape = n.knownShape(value);
    int64_t axis = shape ? n.axis(axisKey, 1, std::ssize(*shape)) : 0;
    if (shape && n.ok())
      (*shape)[axis] = unknown;
  }
}

void constrainSplit(PendingNode &n) {
  sameDType(n);
  n.sameShapes(llvm::to_vector(n.outputs()));
  if (!n.flag("squeeze_axis", false))
    shareOtherAxes(n, {n.input(0), n.output()}, "axis");
}

Results expandSplit(Node &n) {
  int64_t count = countParts(n), axis = n.axis("axis", 1, n[0].rank());
  if (!n.ok())
    return {};
  Sizes shape = n[0].sizes();
  Size size = shape[axis] / count;
  bool squeeze = n.flag("squeeze_axis", false);
  if (!n.require(n.needMultiple(shape[axis], count), "cannot split an axis of size " +
                                                         shape[axis].str() + " into " +
                                                         Twine(count) + " equal parts") ||
      !n.require(!squeeze || n.needEqual(size, 1), "squeeze_axis needs parts of size 1"))
    return {};
  size = squeeze ? 1 : size;
  shape.erase(shape.begin() + axis);
  Results parts;
  for (int64_t i = 0; i < count; ++i) {
    Expr part = n[0].sliceAxis(axis, i * size, size);
    parts.push_back(squeeze ? n.reshapeResult(part, shape) : part);
  }
  return parts;
}

constexpr size_t mostCuts = maxNodePorts;

int64_t countSections(Settings &s) {
  int64_t sections = s.integer("sections", 0);
  int64_t count = sections > 0 ? sections : std::ssize(s.integers("indices", mostCuts));
  return s.require(count > 0 && count <= static_cast<int64_t>(mostCuts),
                   "it needs sections or indices")
             ? count
             : 1;
}

/// `indices` has the start of each part.
Results expandSections(Node &n) {
  int64_t axis = n.axis("axis", 1, n[0].rank()), count = countSections(n);
  if (!n.ok())
    return {};
  Size size = n[0].sizes()[axis];
  Integers starts = n.integers("indices", mostCuts);
  auto cut = [&](int64_t i) {
    if (n.integer("sections", 0) <= 0)
      return slicePython(n[0], axis, starts[i],
                         i + 1 < count ? std::optional(starts[i + 1]) : std::nullopt, 1);
    // The first parts take what is left over.
    auto startOf = [&](int64_t part) { return part * (size / count) + minOf(part, size % count); };
    if (!size.isMultipleOf(count))
      dependOnNumber(n.b, size.largestFixedFactor());
    return n[0].sliceAxis(axis, startOf(i), (size + count - 1 - i) / count);
  };
  Results parts;
  for (int64_t i = 0; i < count && !n.b.failed(); ++i) {
    Expr part = cut(i);
    bool squeezes =
        n.flag("squeeze_axis", false) && !n.b.failed() &&
        n.require(n.needEqual(part.sizes()[axis], 1), "squeeze_axis needs parts of size 1");
    parts.push_back(squeezes ? unstack(part, axis, 0) : part);
  }
  return parts;
}

void constrainConcat(PendingNode &n) {
  sameDType(n);
  shareOtherAxes(n, n.all(), "dim");
}

Results expandConcat(Node &n) { return n.b.concat(n.inputs(), n.axis("dim", 1, n[0].rank())); }

/// Pads one axis with its own elements: the outermost repeated, or else those inside mirrored.
Expr padWithSelf(Expr x, int64_t axis, int64_t before, int64_t after, bool repeatsEdge) {
  Sizes shape = x.sizes();
  Size last = shape[axis] - 1;
  auto border = [&](int64_t width, const Size &edge, const Size &mirrorStart) {
    shape[axis] = width;
    return repeatsEdge ? x.sliceAxis(axis, edge, 1).broadcast(shape)
                       : x.sliceAxis(axis, mirrorStart, width, -1);
  };
  SmallVector<Expr> parts{x};
  if (before > 0)
    parts.insert(parts.begin(), border(before, 0, before));
  if (after > 0)
    parts.push_back(border(after, last, last - 1));
  return x.builder().concat(parts, axis);
}

Results expandPad(Node &n) {
  StringRef mode = n.choice("mode", {"constant", "edge", "reflect"}, /*required=*/true);
  n.require(n.has("pad_width"), "the attribute pad_width is missing");
  Integers widths = n.sizes("pad_width", 2 * n[0].rank(), 0), before, after;
  Expr x = n[0];
  for (int64_t axis = 0; axis < n[0].rank() && !n.b.failed(); ++axis) {
    before.push_back(widths[2 * axis]);
    after.push_back(widths[2 * axis + 1]);
    if (mode != "constant")
      x = padWithSelf(x, axis, before.back(), after.back(), mode == "edge");
  }
  return mode == "constant" ? x.pad(before, after, n.real("constant_value", 0)) : x;
}

} // namespace

void addSlicingOperators(OperatorTable &table) {
  table.add({"slice", "crop"}, {[](Node &n) { return sliceAsListed(n, n[0]); }});
  table.add({"slice_axis"}, {expandSliceAxis});
  table.add({"slice_like"}, {expandSliceLike, {"data", "shape_like"}, dtypeOfFirstInput});
  table.add({"Crop"},
            {.expand = expandCrop, .constrain = dtypeOfFirstInput, .listInputs = variadicInputs});
  table.add({"reverse", "flip"}, {.expand = expandReverse, .constrain = sameShapeAndDType});
  table.add({"SliceChannel", "split"},
            {.expand = expandSplit, .constrain = constrainSplit, .countOutputs = countParts});
  table.add({"Concat", "concat"},
            {.expand = expandConcat, .constrain = constrainConcat, .listInputs = variadicInputs});
  table.add({"_split_v2", "_npi_dsplit"},
            {.expand = expandSections, .countOutputs = countSections});
  table.add({"_rnn_param_concat", "_npi_rnn_param_concat"},
            {.expand = expandConcat, .listInputs = variadicInputs});
  table.add({"_slice_assign", "_crop_assign", "_npi_slice_assign"}, {expandAssign, {"lhs", "rhs"}});
  table.add({"_slice_assign_scalar", "_crop_assign_scalar", "_npi_slice_assign_scalar"},
            {expandAssign});
  table.add({"Pad", "pad", "_npi_pad"}, {expandPad});
}

} // namespace ingot::mxnet
