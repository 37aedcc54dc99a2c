// Operators that cut, join and pad tensors.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/BatchProbe.h"
#include "ops/compose/Loops.h"
#include "ops/compose/Padding.h"
#include "ops/dialect/ControlFlow.h"

namespace ingot::onnx {
namespace {

/// A start or an end of a slice, if it is known without a measure of its own.
using Edge = std::optional<Size>;

SmallVector<Edge> readEdges(Node &n, StringRef name, size_t input) {
  if (!n.followsData(n[input]))
    return llvm::to_vector_of<Edge>(n.sizesOrInput(name, input));
  return llvm::map_to_vector(llvm::seq(n[input].size()),
                             [&](int64_t i) { return n.findSize(n[input], i); });
}

/// The first position and the length of slice `number`, which the data decides, of an axis of
/// `size`. A window that cannot reach past the axis keeps its length.
std::pair<Size, Size> measureSlice(Node &n, int64_t number, const Edge &known, const Size &size,
                                   int64_t step) {
  auto read = [&](size_t input, double least) {
    Expr edge = unstack(n.indices(input).reshape(n[input].count()), 0, number);
    return clamp(select(edge < 0, edge + edge.filled(size), edge), least,
                 edge.filled(step > 0 ? size : maxOf(size - 1, 0)));
  };
  Expr first = read(1, 0), stop = read(2, step > 0 ? 0 : -1);
  auto stride = static_cast<double>(std::min(std::abs(step), size.max()));
  Expr length = apply<MaxOp>((step > 0 ? stop - first : first - stop) + (stride - 1), 0) / stride;
  length = apply<MinOp>(length, length.filled(size));
  Size start = known ? clamp(wrapPosition(*known, size), 0, step > 0 ? size : maxOf(size - 1, 0))
                     : ingot::measure(first, 0, size.max(), "Slice: its start");
  int64_t most = ceilDiv(size.max(), std::abs(step));
  if (std::optional<int64_t> width =
          step == 1 ? n.findDistance(n[1], n[2], number) : std::nullopt) {
    Interval starts = n.findIntervalOf(n[1], number);
    if (*width >= 0 && starts.least >= 0 &&
        starts.most + static_cast<double>(*width) <= static_cast<double>(size.min()))
      return {start, *width};
    most = *width >= 0 ? std::min(most, *width) : most;
  }
  if (Interval ends = n.findIntervalOf(n[2], number); step > 0 && ends.least >= 0)
    most = static_cast<int64_t>(std::min(static_cast<double>(most), ends.most));
  return {start, n.measure(length, 0, {0, most}, "its length")};
}

Results expandSlice(Node &n) {
  SmallVector<Edge> starts = readEdges(n, "starts", 1), ends = readEdges(n, "ends", 2);
  Axes axes = n.integersOrInput("axes", 3);
  Integers steps = n.constantIntegers(4);
  axes = n.resolve(axes.empty() ? sequence(0, std::ssize(starts)) : axes, n[0].rank());
  if (steps.empty())
    steps.assign(starts.size(), 1);
  if (!n.require(llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}) &&
                     !llvm::is_contained(steps, 0),
                 "it needs a start, an end and a non-zero step for each of its axes"))
    return {};
  Sizes first(n[0].rank(), 0), sizes = n[0].sizes();
  Integers strides(n[0].rank(), 1);
  for (auto [number, axis, givenStart, givenEnd, step] :
       llvm::enumerate(axes, starts, ends, steps)) {
    Size size = sizes[axis], start = givenStart.value_or(0), end = givenEnd.value_or(0);
    dependOnBounds(n.b, size, start, end);
    if (size == 0)
      continue;
    if (!givenStart || !givenEnd) {
      std::tie(first[axis], sizes[axis]) =
          measureSlice(n, static_cast<int64_t>(number), givenStart, size, step);
      strides[axis] = sizes[axis].max() > 1 ? step : 1;
      continue;
    }
    Size last = step > 0 ? size : size - 1;
    first[axis] = clamp(wrapPosition(start, size), 0, last);
    Size stop = clamp(wrapPosition(end, size), step > 0 ? 0 : -1, last);
    sizes[axis] =
        maxOf(ceilDiv(step > 0 ? stop - first[axis] : first[axis] - stop, std::abs(step)), 0);
    strides[axis] = sizes[axis].max() > 1 ? step : 1;
  }
  return n[0].slice(first, sizes, strides);
}

Results expandSplit(Node &n) {
  int64_t axis = n.axis(0),
          parts = n.positive("num_outputs", static_cast<int64_t>(n.outputCount()));
  Sizes sizes = n.ok() ? n.sizesOrInput("split", 1, {0, n[0].sizes()[axis].max()}) : Sizes();
  if (!n.require((sizes.empty() ? parts : std::ssize(sizes)) ==
                     static_cast<int64_t>(n.outputCount()),
                 "it needs an output for each part"))
    return {};
  if (Size whole = n[0].sizes()[axis], size = ceilDiv(whole, parts); sizes.empty())
    for (int64_t i = 0; i < parts; ++i)
      sizes.push_back(clamp(whole - i * size, 0, size));
  Results results;
  llvm::append_range(results, split(n, n[0], axis, sizes));
  return results;
}

Results expandConcat(Node &n) {
  constexpr size_t mostTerms = 8;
  SmallVector<Expr> parts = n.inputs();
  int64_t axis = n.ok() ? n.axis(0) : 0;
  if (!n.ok() || llvm::any_of(parts, [&](Expr part) { return part.rank() <= axis; }))
    return n.ok() ? n.b.concat(parts, axis) : Results();
  // A detector joins a part of its own size for each class. Every later size would hold their sum.
  auto countDimensions = [&](ArrayRef<Expr> some) {
    Size total;
    for (Expr part : some)
      total += part.sizes()[axis];
    return total.dimensions().size();
  };
  if (countDimensions(parts) <= mostTerms || !hasControlFlow(*n.b.ops().getInsertionBlock()))
    return n.b.concat(parts, axis);
  do {
    SmallVector<Expr> old = std::exchange(parts, {});
    for (ArrayRef<Expr> rest = old; !rest.empty();
         rest = rest.drop_front(std::min(mostTerms, rest.size())))
      parts.push_back(n.simplifySize(n.b.concat(rest.take_front(mostTerms), axis), axis));
  } while (parts.size() > 1 && n.ok());
  return parts[0];
}

Results expandPad(Node &n) {
  int64_t rank = n[0].rank();
  StringRef mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  Shape largest = n[0].sizes().max();
  Sizes pads = n.sizesOrInput("pads", 1, {rank == 0 ? 0 : -*llvm::max_element(largest)});
  Axes axes = n[3] ? n.resolve(n.constantIntegers(3), rank) : sequence(0, rank);
  if (!n.require(pads.size() == 2 * axes.size(),
                 "it needs two pads for each of its " + Twine(axes.size()) + " axes"))
    return {};

  Sizes before(rank, 0), after(rank, 0);
  for (auto [axis, first, last] : llvm::zip(axes, pads, pads.takeBack(axes.size())))
    std::tie(before[axis], after[axis]) = std::pair(first, last);
  Expr x = cropForPadding(n[0], before, after);
  if (!n.ok())
    return {};
  if (mode != "constant")
    return padWithItself(
        x, mode == "edge" ? Border::Edge : (mode == "wrap" ? Border::Wrap : Border::Mirror), before,
        after);
  Expr fill = n.scalar(2, n.real("value"));
  // The op holds its fill as a double.
  if (std::optional<Tensor> known = n.known(fill);
      known && (isFloat(x.dtype()) || std::abs(known->real(0)) < 0x1p52))
    return x.pad(before, after, known->real(0));
  Expr isInside = n.b.constant(DType::Bool, x.sizes(), 1).pad(before, after);
  return select(isInside, x.pad(before, after), fill);
}

Results expandTrilu(Node &n) {
  if (!n.hasRank(0, 2, maxRank))
    return {};
  Expr distance = heightAboveDiagonal(n[0]), diagonal = n.scalar(1).cast(DType::I64);
  return select(n.flag("upper", true) ? distance >= diagonal : distance <= diagonal, n[0], 0);
}

Results expandReverseSequence(Node &n) {
  Axes axes = n.resolve({n.integer("time_axis", 0), n.integer("batch_axis", 1)}, n[0].rank());
  if (!n.ok() || !n.require(axes[0] + axes[1] == 1, "time and batch must be the first two axes") ||
      !n.hasShape(1, n[0].sizes()[axes[1]]))
    return {};
  Size steps = n[0].sizes()[axes[0]];
  Expr length = n.indices(1), isPositive = length >= 0;
  length = n.expect(length, isPositive & (length <= length.filled(steps)),
                    "a length is outside the sequence")
               .alongAxis(axes[1], 2);
  Expr time = positions(n.b, steps, axes[0], 2), mirrored = length - 1 - time;
  Expr shift = select(time < length, mirrored - time, 0);
  Sizes leading = n[0].sizes().takeFront(2);
  Expr rows = n.b.iota(leading);
  rows = rows + shift * shift.filled(leading.dropFront(axes[0] + 1).product());
  return take(n[0].reshape(Sizes::join({leading.product(), n[0].sizes().dropFront(2)})), rows, 0);
}

} // namespace

void addSlicingOperators(OperatorTable &table) {
  table.add("Slice", expandSlice);
  table.add("Split", expandSplit);
  table.add("Concat", expandConcat);
  table.add("Pad", expandPad);
  table.add("Trilu", expandTrilu);
  table.add("ReverseSequence", expandReverseSequence);
}

} // namespace ingot::onnx
