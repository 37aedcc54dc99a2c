// Operators that cut, join and pad tensors.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/BatchProbe.h"

namespace ingot::onnx {
namespace {

Results expandSlice(Node &n) {
  Integers starts = n.integersOrInput("starts", 1), ends = n.integersOrInput("ends", 2);
  Axes axes = n.integersOrInput("axes", 3);
  Integers steps = n.constantIntegers(4);
  axes = n.resolve(axes.empty() ? sequence(0, std::ssize(starts)) : axes, n[0].rank());
  if (steps.empty())
    steps.assign(starts.size(), 1);
  if (!n.require(llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}) &&
                     !llvm::is_contained(steps, 0),
                 "it needs a start, an end and a non-zero step for each of its axes"))
    return {};
  Integers first(n[0].rank(), 0), sizes(n[0].shape()), strides(n[0].rank(), 1);
  for (auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps)) {
    int64_t size = sizes[axis];
    dependOnBounds(n.b, size, start, end);
    if (size == 0)
      continue;
    int64_t last = step > 0 ? size : size - 1;
    first[axis] = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
    int64_t stop = std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
    sizes[axis] = std::max<int64_t>(ceilDiv(stop - first[axis], step), 0);
    strides[axis] = sizes[axis] > 1 ? step : 1;
  }
  return n[0].slice(first, sizes, strides);
}

Results expandSplit(Node &n) {
  int64_t axis = n.axis(0),
          parts = n.positive("num_outputs", static_cast<int64_t>(n.outputCount()));
  Shape sizes = n.integersOrInput("split", 1);
  if (!n.require((sizes.empty() ? parts : std::ssize(sizes)) ==
                     static_cast<int64_t>(n.outputCount()),
                 "it needs an output for each part"))
    return {};
  if (int64_t whole = n[0].shape()[axis], size = ceilDiv(whole, parts); sizes.empty())
    for (int64_t i = 0; i < parts; ++i)
      sizes.push_back(std::clamp<int64_t>(whole - i * size, 0, size));
  Results results;
  llvm::append_range(results, split(n, n[0], axis, sizes));
  return results;
}

Results expandConcat(Node &n) {
  SmallVector<Expr> parts = n.inputs();
  return n.ok() ? n.b.concat(parts, n.axis(0)) : Results();
}

/// Where each position of an axis that is padded by its own elements reads.
Expr findPaddedSources(Node &n, StringRef mode, int64_t size, int64_t before, int64_t after) {
  Expr at = n.b.iota(before + size + after) - static_cast<double>(before);
  auto last = static_cast<double>(size - 1);
  if (mode == "edge" || size == 1)
    return clamp(at, 0, last);
  if (mode == "wrap")
    return apply<ModOp>(at, last + 1);
  return last - apply<AbsOp>(apply<ModOp>(at, 2 * last) - last);
}

/// A narrow border is a few slices, which leave the rest a plain copy.
Expr padWithItself(Node &n, Expr x, StringRef mode, int64_t axis, int64_t before, int64_t after) {
  constexpr int64_t narrow = 8;
  int64_t size = n.ok() ? x.shape()[axis] : 1;
  Expr sources = findPaddedSources(n, mode, size, before, after);
  std::optional<Tensor> known = before + after <= narrow ? n.known(sources) : std::nullopt;
  if (!known)
    return take(x, sources, axis);
  SmallVector<Expr> parts;
  for (int64_t i = 0; i < known->size(); i += i == before ? size : 1)
    parts.push_back(i == before ? x : x.sliceAxis(axis, known->integer(i), 1));
  return n.b.concat(parts, axis);
}

Results expandPad(Node &n) {
  int64_t rank = n[0].rank();
  StringRef mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Integers pads = n.integersOrInput("pads", 1);
  Axes axes = n[3] ? n.resolve(n.constantIntegers(3), rank) : sequence(0, rank);
  if (!n.require(pads.size() == 2 * axes.size(),
                 "it needs two pads for each of its " + Twine(axes.size()) + " axes"))
    return {};

  // Negative pads crop, and do so first.
  Integers before(rank, 0), after(rank, 0), starts(rank, 0), sizes(n[0].shape());
  for (auto [axis, first, last] : llvm::zip(axes, pads, ArrayRef(pads).take_back(axes.size()))) {
    before[axis] = std::max<int64_t>(first, 0);
    after[axis] = std::max<int64_t>(last, 0);
    starts[axis] = before[axis] - first;
    sizes[axis] -= starts[axis] + after[axis] - last;
    // A crop beyond the data eats into the other end's padding.
    if (sizes[axis] < 0)
      (first > 0 ? before : after)[axis] += std::exchange(sizes[axis], 0);
  }
  Expr x = n[0].slice(starts, sizes, Shape(rank, 1));
  if (mode != "constant") {
    for (int64_t axis : axes)
      if (before[axis] + after[axis] > 0 &&
          n.require(sizes[axis] > 0, "an empty axis has nothing to repeat"))
        x = padWithItself(n, x, mode, axis, before[axis], after[axis]);
    return x;
  }
  Expr fill = n.scalar(2, n.real("value"));
  // The op holds its fill as a double.
  if (std::optional<Tensor> known = n.known(fill);
      known && (x.dtype() != DType::I64 || llvm::isInt<53>(known->integer(0))))
    return x.pad(before, after, known->real(0));
  Expr isInside = n.b.constant(DType::Bool, sizes, 1).pad(before, after);
  return select(isInside, x.pad(before, after), fill);
}

Results expandTrilu(Node &n) {
  if (!n.hasRank(0, 2, maxRank))
    return {};
  Expr row = positions(n.b, n[0].shape().take_back(2)[0], 0, 2);
  Expr distance = positions(n.b, n[0].shape().back(), 1, 2) - row,
       diagonal = n.scalar(1).cast(DType::I64);
  return select(n.flag("upper", true) ? distance >= diagonal : distance <= diagonal, n[0], 0);
}

Results expandReverseSequence(Node &n) {
  Axes axes = n.resolve({n.integer("time_axis", 0), n.integer("batch_axis", 1)}, n[0].rank());
  if (!n.ok() || !n.require(axes[0] + axes[1] == 1, "time and batch must be the first two axes") ||
      !n.hasShape(1, n[0].shape()[axes[1]]))
    return {};
  int64_t steps = n[0].shape()[axes[0]];
  Expr length = n.indices(1), isPositive = length >= 0;
  length = n.expect(length, isPositive & (length <= static_cast<double>(steps)),
                    "a length is outside the sequence")
               .alongAxis(axes[1], 2);
  Expr time = positions(n.b, steps, axes[0], 2), mirrored = length - 1 - time;
  Expr shift = select(time < length, mirrored - time, 0);
  ArrayRef<int64_t> leading = n[0].shape().take_front(2);
  Expr rows = n.b.iota(leading) + shift * static_cast<double>(rowMajorStrides(leading)[axes[0]]);
  return take(n[0].reshape(join({product(leading), n[0].shape().drop_front(2)})), rows, 0);
}

} // namespace

SmallVector<Value, 0> split(Node &n, Expr x, int64_t axis, ArrayRef<int64_t> sizes) {
  SmallVector<Value, 0> parts;
  int64_t start = 0;
  for (int64_t size : sizes)
    if (n.require(size >= 0 && size <= x.shape()[axis] - start,
                  "the parts are longer than the axis"))
      parts.push_back(x.sliceAxis(axis, std::exchange(start, start + size), size));
  n.require(start == x.shape()[axis], "the parts are shorter than the axis");
  return parts;
}

void addSlicingOperators(OperatorTable &table) {
  table.add("Slice", expandSlice);
  table.add("Split", expandSplit);
  table.add("Concat", expandConcat);
  table.add("Pad", expandPad);
  table.add("Trilu", expandTrilu);
  table.add("ReverseSequence", expandReverseSequence);
}

} // namespace ingot::onnx
