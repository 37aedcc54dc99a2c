// Operators that rearrange elements, convert them or read sizes. Most share their input's memory.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/base/Intricacy.h"
#include "ops/compose/FloatBits.h"

namespace ingot::torch {

namespace {

/// One size may be -1.
Expr reshapeTo(Node &n, Expr x, Sizes shape) {
  std::string misfit = "cannot turn " + x.sizes().str() + " into " + shape.str();
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    Size others = isValidShape(shape) ? shape.product() : 0;
    if (!x.count().isMultipleOf(maxOf(others, 1)) || others == 0)
      n.requireAtMost(1, others, misfit);
    *open = n.ok() ? x.count() / others : 1;
  }
  return n.require(!isShapeTooIntricate(shape) && isValidShape(shape) &&
                       mayEqual(shape.product(), x.count()),
                   misfit)
             ? x.reshape(shape)
             : x;
}

Usable upToCountOf(Expr x) { return {0, std::max<int64_t>(x.count().max(), 1)}; }

Expr expandFlatten(Node &n) {
  Expr x = withAxis(n[0]);
  int64_t first = n.axis("start_dim", x), last = n.axis("end_dim", x, -1);
  if (!n.require(first <= last, "its axes are out of order"))
    return x;
  Sizes shape = x.sizes();
  return x.reshape(
      Sizes::join({shape.takeFront(first), shape.slice(first, last + 1 - first).product(),
                   shape.dropFront(last + 1)}));
}

Expr expandUnflatten(Node &n) {
  Expr x = n[0];
  int64_t axis = n.axis(1, x);
  Sizes parts = n.sizes(2, upToCountOf(x));
  return n.ok() ? reshapeTo(n, x,
                            Sizes::join(
                                {x.sizes().takeFront(axis), parts, x.sizes().dropFront(axis + 1)}))
                : x;
}

/// Only an axis that was 1 for the exporter goes. Another may be 1 now, but later nodes count on
/// it.
Expr expandSqueeze(Node &n) {
  Expr x = withAxis(n[0]);
  Axes axes = n.has(1) ? n.resolve(n.integers(1), x.rank()) : sequence(0, x.rank());
  ArrayRef<Json> stated = asList(member(n.metaOf(0), "sizes"));
  Sizes shape, from = x.sizes();
  for (auto [axis, size] : llvm::enumerate(from))
    if (!llvm::is_contained(axes, axis) ||
        (axis < stated.size() && member(stated[axis], "as_int") != 1))
      shape.push_back(size);
  return x.reshape(shape);
}

Expr swapAxes(Node &n, Expr x, int64_t first, int64_t second) {
  Axes order = sequence(0, withAxis(x).rank());
  std::swap(order[n.resolve(first, std::ssize(order))],
            order[n.resolve(second, std::ssize(order))]);
  return x.rank() == 0 ? x : x.transpose(order);
}

Expr expandMoveDim(Node &n) {
  Expr x = withAxis(n[0]);
  Axes sources = n.resolve(n.integers(1), x.rank()), places = n.resolve(n.integers(2), x.rank());
  if (!n.require(sources.size() == places.size(), "it needs a place for each axis"))
    return x;
  Axes order(x.rank(), -1), others = sequence(0, x.rank());
  for (auto [source, place] : llvm::zip(sources, places)) {
    order[place] = source;
    llvm::erase(others, source);
  }
  for (int64_t other : others)
    *llvm::find(order, -1) = other;
  return x.transpose(order);
}

Expr expandExpand(Node &n) {
  n.ignore({"implicit"});
  Sizes shape = n.sizes(1), from = n[0].sizes();
  for (auto [size, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(from)))
    size = size == -1 ? own : size;
  return n[0].broadcast(shape);
}

Results expandBroadcastTensors(Node &n) {
  Sizes shape;
  Results results;
  for (Expr x : n.list(0))
    if (n.require(static_cast<bool>(x), "an operand is None"))
      shape = findCommonSizes(shape, results.emplace_back(x).sizes());
  for (Expr &x : results)
    x = x.broadcast(shape);
  return results;
}

Results expandMeshgrid(Node &n) {
  bool swaps = n.choice("indexing", {"ij", "xy"}) == "xy";
  SmallVector<Expr> lines = n.list(0);
  auto placeOf = [&](size_t i) { return swaps && lines.size() > 1 && i < 2 ? 1 - i : i; };
  if (!n.require(lines.size() <= maxRank &&
                     llvm::all_of(lines, [](Expr x) { return static_cast<bool>(x); }),
                 "it needs a few tensors"))
    return {};
  Sizes shape(lines.size(), 1);
  for (auto [i, line] : llvm::enumerate(lines))
    shape[placeOf(i)] = line.count();
  Results results;
  for (auto [i, line] : llvm::enumerate(lines))
    results.push_back(line.alongAxis(placeOf(i), std::ssize(lines)).broadcast(shape));
  return results;
}

/// Where the elements of `as_strided` lie in the storage of its input.
Expr findStridedPositions(Node &n, Expr memory, Key sizes, Key strides) {
  Sizes shape = n.sizes(sizes), steps = n.sizes(strides);
  Size first = n.size("storage_offset", Layout(n.metaOf(0)).offset), last = first;
  if (!n.require(shape.size() == steps.size() && shape.size() <= maxRank && isValidShape(shape),
                 "it needs a stride for each size"))
    return memory;
  Expr at = n.b.constant(DType::I64, {}, first);
  for (auto [axis, size, step] : llvm::enumerate(shape, steps)) {
    at = at + positions(n.b, size, axis, std::ssize(shape)) * n.b.constant(DType::I64, {}, step);
    n.requireAtMost(0, step, "a stride is negative");
    last += (size - 1) * step;
  }
  if (shape.product() != 0)
    n.requireAtMost(last + 1, memory.count(), "it reaches beyond the memory of its input");
  return at;
}

Expr expandAsStrided(Node &n) {
  Expr x = n[0];
  // Decompositions use it to change the strides of axes of size 1.
  Layout from(n.metaOf(0)), to(n.resultMeta());
  bool isIdle = from.sizes == to.sizes && from.visitsLike(to) && n.sizes(1) == x.sizes();
  if (isIdle) {
    n.ignore({2, "storage_offset"});
    return x;
  }
  Expr memory = n.memoryOf(0);
  return take(memory, findStridedPositions(n, memory, 1, 2), 0);
}

/// Elements that it adds are zeros.
Expr expandResize(Node &n) {
  Sizes shape = n.sizes(1);
  Expr memory = n.memoryOf(0);
  if (!n.require(isValidShape(shape), "the shape " + shape.str() + " is impossible"))
    return memory;
  Size first = Layout(n.metaOf(0)).offset, count = shape.product();
  return memory.pad(0, maxOf(first + count - memory.count(), 0))
      .sliceAxis(0, first, count)
      .reshape(shape);
}

/// Between [..., channels * side * side, height, width] and [..., channels, height * side, ...].
template <bool toPixels>
Expr expandPixelShuffle(Node &n) {
  Expr x = n[0];
  int64_t side = n.perAxis(1, 1, 1)[0];
  if (!n.hasRank(x, 3))
    return x;
  Sizes others = x.sizes().dropBack(3), s = x.sizes().takeBack(3);
  Sizes image = toPixels ? Sizes{others.product(), s[0] / (side * side), s[1], side, s[2], side}
                         : Sizes{others.product(), s[0], s[1] / side, side, s[2] / side, side};
  Axes order{0, 1, 3, 5, 2, 4};
  if (toPixels)
    return x.reshape(permute(image, order))
        .transpose(invert(order))
        .reshape(Sizes::join({others, image[1], s[1] * side, s[2] * side}));
  return x.reshape(image).transpose(order).reshape(
      Sizes::join({others, s[0] * side * side, image[2], image[4]}));
}

Expr expandChannelShuffle(Node &n) {
  Expr x = n[0];
  int64_t groups = n.perAxis(1, 1, 1)[0];
  if (!n.hasRank(x, 2))
    return x;
  Sizes s = x.sizes();
  return x.reshape(Sizes::join({s[0], groups, s[1] / groups, s.dropFront(2)}))
      .moveAxis(1, 2)
      .reshape(s);
}

Expr expandViewAsType(Node &n) {
  DType type = n.resultType().dtype;
  if (!n.require(byteSizeOf(type) == byteSizeOf(n[0].dtype()),
                 "the two types must have as many bits"))
    return n[0];
  return reinterpret(n[0], type);
}

/// These follow from how PyTorch laid the tensor out, which the file tells.
Expr expandStatedNumber(Node &n) {
  n.ignore({0, 1});
  std::optional<Size> stated = n.findStatedNumber();
  n.require(stated.has_value(), "it does not follow from the sizes of the inputs");
  return n.b.constant(DType::I64, {}, stated.value_or(0));
}

Expr expandIsContiguous(Node &n) {
  const Json &format = member(n.find("memory_format"), "as_memory_format");
  n.require(format.is_null() || format == 1, "only the contiguous format is supported");
  return n.b.constant(DType::Bool, {}, Layout(n.metaOf(0)).isContiguous() ? 1.0 : 0.0);
}

} // namespace

Expr cutFrames(Node &n, Expr x, int64_t axis, int64_t length, int64_t step) {
  if (!n.ok())
    return x;
  Expr rows = groupAxes(x, axis, axis + 1), frames = rows.windows({1, length, 1}, {1, step, 1});
  Sizes shape = x.sizes();
  shape[axis] = n.sizeOf(frames, 1);
  return frames.reshape(Sizes::join({shape, length}));
}

Expr takeDiagonal(Node &n, Expr x, int64_t first, int64_t second) {
  Axes pair = n.resolve({n.integer("dim1", first), n.integer("dim2", second)}, x.rank());
  int64_t offset = n.integer("offset"), row = std::max<int64_t>(-offset, 0),
          column = std::max<int64_t>(offset, 0);
  if (!n.ok())
    return x;
  Axes others = sequence(0, x.rank());
  llvm::erase_if(others, [&](int64_t axis) { return llvm::is_contained(pair, axis); });
  Size rows = x.sizes()[pair[0]], columns = x.sizes()[pair[1]];
  Expr at = n.b.iota(maxOf(minOf(rows - row, columns - column), 0));
  Expr flat = x.transpose(join({others, pair}))
                  .reshape(Sizes::join({permute(x.sizes(), others), rows * columns}));
  return take(flat, at * at.filled(columns + 1) + at.filled(row * columns + column), x.rank() - 2);
}

void addViewOperators(OperatorTable &table) {
  using enum Operator::Kind;
  auto reshape = [](Node &n) { return reshapeTo(n, n[0], n.sizes(1, upToCountOf(n[0]))); };
  auto reshapeAs = [](Node &n) { return n[0].reshape(n[1].sizes()); };
  auto same = [](Node &n) { return n[0]; };
  table.add("view _unsafe_view", reshape, Views);
  table.add("reshape", reshape, MayView);
  table.add("view_as", reshapeAs, Views);
  table.add("reshape_as", reshapeAs, MayView);
  table.add("flatten", expandFlatten, MayView);
  table.add("ravel", [](Node &n) { return n[0].reshape(n[0].count()); }, MayView);
  table.add("unflatten", expandUnflatten, Views);
  table.add("squeeze", expandSqueeze, Views);
  table.add(
      "unsqueeze",
      [](Node &n) { return insertAxis(n[0], n.resolve(n.integer(1), n[0].rank() + 1)); }, Views);
  table.add("atleast_1d", [](Node &n) { return withAxis(n[0]); }, Views);
  table.add(
      "permute", [](Node &n) { return n[0].transpose(n.resolve(n.integers(1), n[0].rank())); },
      Views);
  table.add(
      "transpose swapaxes swapdims",
      [](Node &n) { return swapAxes(n, n[0], n.integer(1), n.integer(2)); }, Views);
  table.add("mT", [](Node &n) { return swapAxes(n, n[0], -1, -2); }, Views);
  table.add(
      "t numpy_T",
      [](Node &n) { return n[0].transpose(Axes(llvm::reverse(sequence(0, n[0].rank())))); }, Views);
  table.add("movedim moveaxis", expandMoveDim, Views);
  table.add("expand broadcast_to", expandExpand, Views);
  table.add("expand_as", [](Node &n) { return n[0].broadcast(n[1].sizes()); }, Views);
  table.add("broadcast_tensors", expandBroadcastTensors);
  table.add("meshgrid", expandMeshgrid);
  table.add("diagonal", [](Node &n) { return takeDiagonal(n, n[0]); }, Views);
  table.add(
      "unfold",
      [](Node &n) {
        Expr x = withAxis(n[0]);
        Expr frames = cutFrames(n, x, n.axis(1, x), n.integer(2), n.integer(3));
        return n[0].rank() == 0 ? unstack(frames, 0, 0) : frames;
      },
      Views);
  table.add("as_strided", expandAsStrided, Views);
  table.add("as_strided_scatter", [](Node &n) {
    n.require(Layout(n.metaOf(0)).isContiguous(), "its input must be contiguous");
    Expr x = n[0], memory = x.reshape(x.count());
    return writeThrough(x, take(memory, findStridedPositions(n, memory, 2, 3), 0), n[1]);
  });
  table.add("resize_ resize", expandResize);
  table.add("pixel_shuffle", expandPixelShuffle<true>, IsLinear);
  table.add("pixel_unshuffle", expandPixelShuffle<false>, IsLinear);
  table.add("channel_shuffle", expandChannelShuffle, IsLinear);

  table.add("alias lift_fresh lift resolve_conj resolve_neg real conj", same, Views);
  table.add(
      "detach", [](Node &n) { return n.mayDifferentiate() ? apply<StopGradientOp>(n[0]) : n[0]; },
      Views);
  table.add("contiguous to", same, MayView);
  table.add(
      "type_as",
      [](Node &n) {
        n.ignore({1});
        return n[0];
      },
      MayView);
  table.add("clone conj_physical _to_copy prims.convert_element_type", same, IsLinear);
  table.add("copy", [](Node &n) { return n[1].broadcast(n[0].sizes()); }, IsLinear);
  table.add("view.dtype", expandViewAsType);

  table.add(
      "sym_size",
      [](Node &n) { return n.b.constant(DType::I64, {}, n.sizeOf(n[0], n.axis(1, n[0]))); },
      IsLinear);
  table.add(
      "sym_numel", [](Node &n) { return n.b.constant(DType::I64, {}, n[0].count()); }, IsLinear);
  table.add("sym_stride sym_storage_offset", expandStatedNumber);
  table.add("sym_is_contiguous", expandIsContiguous);
}

} // namespace ingot::torch
