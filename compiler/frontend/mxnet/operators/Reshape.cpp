// Operators that change a shape, reorder axes or repeat elements.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/BatchProbe.h"

namespace ingot::mxnet {
namespace {

constexpr int64_t inferred = -1;

/// Reads Reshape's codes with a cursor on the input's axes. One size may be left `inferred`.
Sizes applyCodes(Node &n, ArrayRef<Size> input, ArrayRef<int64_t> codes) {
  Sizes shape;
  auto next = [&]() -> Size {
    if (!n.require(!input.empty(), "shape reads past the last axis of the data"))
      return 1;
    return input.consume_front();
  };
  while (!codes.empty() && n.ok()) {
    int64_t code = codes.consume_front();
    if (code == 0) {
      shape.push_back(next());
    } else if (code == -2) {
      llvm::append_range(shape, std::exchange(input, {}));
    } else if (code == -3) {
      Size first = next();
      shape.push_back(first * next());
    } else if (code == -4 && codes.size() >= 2) {
      Size whole = next(), outer = codes.consume_front(), inner = codes.consume_front();
      if (outer == inferred && inner.min() > 0)
        outer = whole / inner;
      if (inner == inferred && outer.min() > 0)
        inner = whole / outer;
      n.require(isValidShape(Sizes{outer, inner}) && n.needEqual(whole, outer * inner),
                "code -4 cannot split an axis of size " + whole.str() + " that way");
      shape.append({outer, inner});
    } else if (n.require(code >= inferred, "shape has an invalid code " + Twine(code))) {
      shape.push_back(code);
      input = input.drop_front(!input.empty());
    }
  }
  return shape;
}

Results expandReshape(Node &n) {
  Sizes input = n[0].sizes(), shape;
  Integers codes = n.integers("shape");
  if (codes.empty()) {
    shape = n.integers("target_shape");
    if (!n.require(!shape.empty(), "the attribute shape is missing"))
      return {};
    llvm::replace(shape, Size(0), Size(inferred));
    if (n.flag("keep_highest", false) && !input.empty())
      shape[0] = input[0];
  } else if (n.flag("reverse", false)) {
    shape =
        applyCodes(n, llvm::to_vector(llvm::reverse(input)), llvm::to_vector(llvm::reverse(codes)));
    std::ranges::reverse(shape);
  } else {
    shape = applyCodes(n, input, codes);
  }

  shape = resolveSize(n, shape, n[0].count());
  return n.ok() ? n[0].reshape(shape) : Results();
}

Results expandFlatten(Node &n) {
  Sizes shape = n[0].sizes();
  if (shape.empty())
    return n[0].reshape({1, 1});
  return n[0].reshape({shape[0], shape.dropFront().product()});
}

/// The axes from `<side>_begin` up to `<side>_end`.
std::pair<int64_t, int64_t> readAxisRange(Node &n, const std::string &side, int64_t rank) {
  int64_t begin = n.integer(side + "_begin", 0), end = n.integer(side + "_end", rank);
  begin += begin < 0 ? rank : 0;
  end += end < 0 ? rank : 0;
  bool isValid = n.require(0 <= begin && begin <= end && end <= rank,
                           side + "_begin or " + side + "_end is out of range");
  return isValid ? std::pair(begin, end) : std::pair<int64_t, int64_t>();
}

Results expandReshapeLike(Node &n) {
  auto [first, last] = readAxisRange(n, "lhs", n[0].rank());
  auto [begin, end] = readAxisRange(n, "rhs", n[1].rank());
  Sizes shape = Sizes::join({n[0].sizes().takeFront(first), n[1].sizes().slice(begin, end - begin),
                             n[0].sizes().dropFront(last)});
  return n.ok() ? n[0].reshape(shape) : Results();
}

Results expandBroadcastLike(Node &n) {
  if (!n.has("lhs_axes"))
    return n[0].broadcast(n[1].sizes());
  Sizes shape = n[0].sizes();
  Axes own = n.axes("lhs_axes", n[0].rank());
  Integers others = n.integers("rhs_axes");
  n.require(own.size() == others.size(), "lhs_axes and rhs_axes must have one length");
  for (auto [axis, given] : llvm::zip(own, others))
    if (int64_t other = n.resolveAxis("rhs_axes", given, n[1].rank()); n.ok())
      shape[axis] = n[1].sizes()[other];
  return n[0].broadcast(shape);
}

Results expandDims(Node &n) { return insertAxis(n[0], n.axis("axis", {}, n[0].rank() + 1)); }

Results expandSqueeze(Node &n) {
  Axes axes = n.axes("axis", n[0].rank());
  Sizes shape, whole = n[0].sizes();
  for (auto [axis, size] : llvm::enumerate(whole)) {
    if (axes.empty())
      dependOnNumber(n.b, size.largestFixedFactor());
    if (axes.empty() && mayEqual(size, 1))
      n.b.fixed(size, "squeeze has no axis to go by, so a size that may be 1");
    if (axes.empty() ? size != 1 : !llvm::is_contained(axes, static_cast<int64_t>(axis)))
      shape.push_back(size);
    else if (n.require(n.needEqual(size, 1),
                       "axis " + Twine(axis) + " has size " + size.str() + ", not 1"))
      size = 1;
  }
  return n.ok() ? n.reshapeResult(n[0].conform(whole), shape) : Results();
}

Results expandStack(Node &n) {
  int64_t axis = n.axis("axis", 0, n[0].rank() + 1);
  auto parts = llvm::map_to_vector(n.inputs(), [&](Expr x) { return insertAxis(x, axis); });
  return n.b.concat(parts, axis);
}

void constrainStack(PendingNode &n) {
  sameDType(n);
  n.sameShapes(llvm::to_vector(n.inputs()));
}

Results expandTranspose(Node &n) {
  Axes order = n.axes("axes", n[0].rank());
  if (order.empty())
    order = llvm::to_vector<4>(llvm::reverse(sequence(0, n[0].rank())));
  return n.ok() ? n[0].transpose(order) : Results();
}

Results expandSwapAxes(Node &n) {
  int64_t first = n.axis("dim1", 0, n[0].rank()), second = n.axis("dim2", 0, n[0].rank());
  if (!n.ok())
    return {};
  Axes order = sequence(0, n[0].rank());
  std::swap(order[first], order[second]);
  return n[0].transpose(order);
}

Results expandBroadcastTo(Node &n) {
  Sizes shape = n.integers("shape");
  if (!n.require(std::ssize(shape) == n[0].rank(), "shape must have a size for each axis"))
    return {};
  for (auto [size, own] : llvm::zip(shape, n[0].sizes()))
    size = size == 0 ? own : size;
  return n[0].broadcast(shape);
}

Results expandBroadcastAxis(Node &n) {
  Sizes shape = n[0].sizes();
  Axes axes = n.axes("axis", n[0].rank());
  Integers sizes = n.integers("size");
  if (!n.require(axes.size() == sizes.size(), "axis and size must have one length"))
    return {};
  for (auto [axis, size] : llvm::zip(axes, sizes))
    shape[axis] = size;
  return n[0].broadcast(shape);
}

/// Repeats the whole of `axis`, or else each of its elements, `times` times.
Expr repeatAxis(Expr x, int64_t axis, const Size &times, bool whole) {
  if (times == 1 || x.builder().failed())
    return x;
  Sizes shape = x.sizes(), stretched = shape;
  int64_t added = whole ? axis : axis + 1;
  stretched.insert(stretched.begin() + added, times);
  Expr repeated = insertAxis(x, added).broadcast(stretched);
  if (x.builder().failed())
    return x;
  shape[axis] *= times;
  return repeated.reshape(shape);
}

Results expandTile(Node &n) {
  Integers reps = n.integers("reps");
  Sizes shape = n[0].sizes();
  shape.insert(shape.begin(), std::max(reps.size(), shape.size()) - shape.size(), 1);
  reps.insert(reps.begin(), shape.size() - reps.size(), 1);
  Expr x = n[0].reshape(shape);
  for (int64_t axis = 0; axis < std::ssize(reps); ++axis)
    x = repeatAxis(x, axis, reps[axis], /*whole=*/true);
  return x;
}

Results expandRepeat(Node &n) {
  Expr x = n.has("axis") ? n[0] : n[0].reshape(n[0].count());
  int64_t axis = n.axis("axis", 0, x.rank()), times = n.integer("repeats");
  return n.ok() ? repeatAxis(x, axis, times, /*whole=*/false) : Results();
}

bool isBilinear(Settings &s) {
  return s.choice("sample_type", {"nearest", "bilinear"}, /*required=*/true) == "bilinear";
}

InputNames listUpSamplingInputs(Settings &s) {
  return isBilinear(s) ? InputNames{"data", "weight"} : variadicInputs(s);
}

void constrainUpSampling(PendingNode &n) {
  sameDType(n);
  if (!isBilinear(n))
    return;
  int64_t scale = n.positive("scale"), taps = 2 * scale - scale % 2;
  n.expectShape(n.input(0), Shape(4, unknown));
  if (n.ok())
    n.expectShape(n.input(1), {sizesOf(n.input(0))[1], 1, taps, taps});
}

/// "Bilinear" is a depthwise transposed convolution, whose weight the model holds.
Results upSampleByFilter(Node &n, int64_t scale) {
  Sizes s = n[0].sizes();
  s[1] = n[1].sizes()[0];
  int64_t channels = n.b.fixed(s[1], "the number of channels to filter");
  if (!n.require(isValidShape({n[0].count().max(), scale, scale}), "scale is too large"))
    return {};
  Integers padding(2, scale / 2);
  Expr features = n[0].conform(s).moveAxis(1, 3);
  return convTranspose(features, n[1].transpose({2, 3, 1, 0}),
                       {Shape(2, scale), {1, 1}, padding, padding, channels},
                       {s[0], s[2] * scale, s[3] * scale, s[1]})
      .moveAxis(3, 1);
}

Results expandUpSampling(Node &n) {
  int64_t scale = n.positive("scale");
  if (isBilinear(n))
    return upSampleByFilter(n, scale);
  SmallVector<Expr> parts;
  for (Expr x : n.inputs()) {
    if (!n.require(x.rank() == 4 && n.needElements(x),
                   "the data must have 4 axes and not be empty"))
      return {};
    // Every input grows to the size of the first one's result.
    Size times = parts.empty() || n.b.failed() ? scale : parts[0].sizes()[1] / x.sizes()[2];
    parts.push_back(repeatAxis(repeatAxis(x.moveAxis(1, 3), 1, times, false), 2, times, false));
  }
  if (n.choice("multi_input_mode", {"concat", "sum"}) == "concat")
    return n.b.concat(parts, 3).moveAxis(3, 1);
  Expr total = parts[0];
  for (Expr part : llvm::drop_begin(parts))
    total = n.b.create<AddOp>(total, part.conform(total.sizes()));
  return total.moveAxis(3, 1);
}

} // namespace

void addReshapeOperators(OperatorTable &table) {
  table.add({"Reshape", "reshape"}, {expandReshape});
  table.add({"Flatten", "flatten"}, {expandFlatten});
  table.add({"expand_dims"}, {expandDims});
  table.add({"squeeze"}, {expandSqueeze});
  table.add({"stack"},
            {.expand = expandStack, .constrain = constrainStack, .listInputs = variadicInputs});
  table.add({"transpose"}, {expandTranspose});
  table.add({"SwapAxis", "swapaxes"}, {expandSwapAxes});
  table.add({"broadcast_to"}, {expandBroadcastTo});
  table.add({"broadcast_axis", "broadcast_axes"}, {expandBroadcastAxis});
  table.add({"tile"}, {expandTile});
  table.add({"repeat"}, {expandRepeat});
  table.add({"UpSampling"}, {expandUpSampling, {}, constrainUpSampling, listUpSamplingInputs});
  table.add({"reshape_like"}, {expandReshapeLike, {"lhs", "rhs"}, dtypeOfFirstInput});
  table.add({"broadcast_like"}, {expandBroadcastLike, {"lhs", "rhs"}, dtypeOfFirstInput});
}

} // namespace ingot::mxnet
