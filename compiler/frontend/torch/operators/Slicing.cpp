// Operators that cut, join, repeat and pad tensors.

#include "compiler/frontend/eager/Picking.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Loops.h"
#include "ops/compose/Padding.h"

namespace ingot::torch {

namespace {

/// A place from 0 to `size`, for a Python index that may be negative or too large.
Size readEdge(Node &n, Key key, const Size &fallback, const Size &size) {
  if (!n.has(key) || !n.followsData(n[key]) || n.findSize(n[key], 0))
    return clamp(wrapPosition(n.size(key, fallback), size), 0, size);
  Expr edge = n[key].cast(DType::I64), whole = edge.filled(size);
  edge = clamp(select(edge < 0, edge + whole, edge), 0, whole);
  return minOf(n.measure(edge, 0, {0, size.max()}, "an end of its slice"), size);
}

Expr sliceOf(Node &n, Expr x) {
  int64_t axis = n.axis("dim", x), step = n.integer("step", 1);
  Size size = n.sizeOf(x, axis), first = readEdge(n, "start", 0, size),
       stop = readEdge(n, "end", size, size);
  if (!n.require(step > 0, "its step must be positive"))
    return x;
  Size length = maxOf(ceilDiv(stop - first, step), 0);
  return x.sliceAxis(axis, first, length, length.max() > 1 ? step : 1);
}

Expr selectFrom(Node &n, Expr x) {
  return pickSlices(n, x, n["index"].cast(DType::I64), n.axis("dim", x));
}

Expr expandNarrow(Node &n) {
  Expr x = n[0];
  int64_t axis = n.axis(1, x);
  Size size = n.sizeOf(x, axis),
       start = wrapPosition(n.size(2, 0, {-size.max(), size.max()}), size);
  return x.sliceAxis(axis, start, n.size(3, 0, {0, size.max()}));
}

Results splitInto(Node &n, Expr x, int64_t axis, const Sizes &sizes) {
  Results results;
  if (n.require(sizes.size() == n.outputCount(), "it needs an output for each part"))
    for (Value part : split(n, x, axis, sizes))
      results.push_back(n.b(part));
  return results;
}

/// The last part may be shorter.
Results splitEvery(Node &n, Expr x, int64_t axis, const Size &length) {
  Sizes sizes(n.outputCount(), length);
  if (!sizes.empty())
    sizes.back() = n.sizeOf(x, axis) - length * (sizes.size() - 1);
  return splitInto(n, x, axis, sizes);
}

Results expandSplit(Node &n) {
  Expr x = n[0];
  int64_t axis = n.axis("dim", x);
  Sizes sizes = n.sizes(1, {0, n.sizeOf(x, axis).max()});
  bool isOne =
      sizes.size() == 1 && (n.find(1).contains("as_int") || n.find(1).contains("as_sym_int"));
  return isOne ? splitEvery(n, x, axis, sizes[0]) : splitInto(n, x, axis, sizes);
}

Results expandChunk(Node &n) {
  int64_t axis = n.axis("dim", n[0]);
  return splitEvery(n, n[0], axis, ceilDiv(n.sizeOf(n[0], axis), n.perAxis(1, 1, 1)[0]));
}

Results expandTensorSplit(Node &n) {
  Expr x = n[0];
  int64_t axis = n.axis("dim", x);
  Size size = n.sizeOf(x, axis), start;
  Sizes ends;
  if (n.has("sections")) {
    n.require(std::cmp_equal(n.integer("sections"), n.outputCount()),
              "it needs an output for each part");
    for (size_t i = 1; i < n.outputCount(); ++i)
      ends.push_back(size / n.outputCount() * i + minOf(size % n.outputCount(), i));
  }
  for (const Size &end : n.sizes("indices"))
    ends.push_back(clamp(wrapPosition(end, size), 0, size));
  ends.push_back(size);
  Results results;
  for (const Size &end : ends) {
    results.push_back(x.sliceAxis(axis, start, maxOf(end - start, 0)));
    start = end;
  }
  return results;
}

Results expandUnbind(Node &n) {
  Expr x = n[0];
  int64_t axis = n.axis("dim", x);
  Results results = splitInto(n, x, axis, Sizes(n.outputCount(), 1));
  for (Expr &part : results)
    part = unstack(part, axis, 0);
  return results;
}

SmallVector<Expr> readParts(Node &n) {
  SmallVector<Expr> parts = n.list(0);
  if (!n.require(!parts.empty() && llvm::all_of(parts, [](Expr x) { return static_cast<bool>(x); }),
                 "it needs tensors to join"))
    return {n.b.constant(DType::F32, 1, 0)};
  for (Expr &part : parts)
    part = part.cast(n.resultType().dtype);
  return parts;
}

Expr expandCat(Node &n) {
  SmallVector<Expr> parts = readParts(n);
  // An empty vector may join anything.
  if (llvm::any_of(parts, [](Expr part) { return part.rank() > 1; }))
    llvm::erase_if(parts, [](Expr part) { return part.sizes() == Sizes(0); });
  return n.b.concat(parts, n.axis("dim", parts[0]));
}

Expr expandStack(Node &n) {
  SmallVector<Expr> parts = readParts(n);
  return stack(parts, n.resolve(n.integer("dim"), parts[0].rank() + 1));
}

Expr expandVstack(Node &n) {
  return n.b.concat(
      llvm::map_to_vector(readParts(n),
                          [](Expr x) { return x.rank() < 2 ? x.reshape({1, x.count()}) : x; }),
      0);
}

Expr expandHstack(Node &n) {
  auto parts = llvm::map_to_vector(readParts(n), withAxis);
  return n.b.concat(parts, parts[0].rank() > 1);
}

Expr expandRepeat(Node &n) {
  Sizes counts = n.sizes(1), from = n[0].sizes(), single, stretched, shape;
  size_t rank = std::max(counts.size(), from.size());
  counts.insert(counts.begin(), rank - counts.size(), 1);
  from.insert(from.begin(), rank - from.size(), 1);
  for (auto [count, size] : llvm::zip(counts, from)) {
    single.append({1, size});
    stretched.append({count, size});
    shape.push_back(isValidShape(Sizes{count, size}) ? count * size : -1);
  }
  return n[0].reshape(single).broadcast(stretched).reshape(shape);
}

/// Each position of `counts`, so many times.
Expr repeatPositions(Node &n, Expr counts) {
  Expr ends = cumulative(counts.cast(DType::I64).reshape(counts.count()), 0),
       total = counts.cast(DType::I64).sum(sequence(0, counts.rank()));
  Sizes length =
      n.has("output_size") ? n.size("output_size") : n.sizesIn(total, "the sum of its repeats");
  if (!n.ok())
    return counts;
  Expr passed = positions(n.b, length[0], 0, 2) >= ends;
  return passed.cast(DType::I64).sum(1).reshape(length);
}

Expr expandRepeatInterleave(Node &n) {
  if (!n.has("self"))
    return repeatPositions(n, n["repeats"]);
  Expr x = n.has("dim") ? n[0] : n[0].reshape(n[0].count());
  int64_t axis = n.axis("dim", x);
  if (!n.metaOf(1).is_null())
    return take(x, repeatPositions(n, n[1].broadcast(n.sizeOf(x, axis))), axis);
  n.ignore({"output_size"});
  Size count = n.size(1);
  if (!n.ok())
    return x;
  Sizes shape = x.sizes(),
        stretched = Sizes::join({shape.takeFront(axis + 1), count, shape.dropFront(axis + 1)});
  shape[axis] *= count;
  return insertAxis(x, axis + 1).broadcast(stretched).reshape(shape);
}

Expr expandFlip(Node &n) {
  Expr x = withAxis(n[0]);
  for (int64_t axis : n.resolve(n.integers(1), x.rank()))
    x = reverse(x, axis);
  return x;
}

Expr rollAxis(Node &n, Expr x, int64_t axis, const Size &shift) {
  Size size = n.sizeOf(x, axis), moved = wrapPosition(shift, size);
  moved = isAtMost(0, moved) && isAtMost(moved, size) ? moved : shift % maxOf(size, 1);
  return n.b.concat({x.sliceAxis(axis, size - moved, moved), x.sliceAxis(axis, 0, size - moved)},
                    axis);
}

/// Moves the frequency 0 to the middle, or back.
template <int sign>
Expr expandFftShift(Node &n) {
  Expr x = n[0];
  for (int64_t axis : readAxes(n, "dim", x))
    x = rollAxis(n, x, axis, n.sizeOf(x, axis) / 2 * sign);
  return x;
}

Expr expandRoll(Node &n) {
  Axes axes = n.integers("dims");
  Expr x = axes.empty() ? n[0].reshape(n[0].count()) : n[0];
  Sizes shifts = n.sizes(1);
  axes.resize(shifts.size(), 0);
  for (auto [axis, shift] : llvm::zip(axes, shifts))
    x = rollAxis(n, x, n.resolve(axis, x.rank()), shift);
  return x.reshape(n[0].sizes());
}

/// The widths come in pairs, from the last axis to the first.
Expr padArgument(Node &n, StringRef mode) {
  Expr x = n[0];
  Sizes widths = n.sizes(1), before(x.rank(), 0), after = before;
  if (!n.require(widths.size() % 2 == 0 && widths.size() <= 2 * before.size(),
                 "it needs two widths for each axis that it pads"))
    return x;
  for (size_t i = 0; i < widths.size() / 2; ++i)
    std::tie(before[x.rank() - 1 - i], after[x.rank() - 1 - i]) =
        std::pair(widths[2 * i], widths[2 * i + 1]);
  if (mode == "constant") {
    x = cropForPadding(x, before, after);
    double fill = n.readsImaginary ? 0 : n.real("value");
    return n.ok() ? x.pad(before, after, fill) : x;
  }
  n.require(n.real("value") == 0, "only constant padding has a value");
  if (mode == "circular") {
    x = cropForPadding(x, before, after);
    return padWithItself(x, Border::Wrap, before, after);
  }
  // The other borders repeat what was there before any crop.
  Sizes cutBefore = before, cutAfter = after;
  for (auto [width, cut] :
       llvm::zip(llvm::concat<Size>(before, after), llvm::concat<Size>(cutBefore, cutAfter)))
    std::tie(width, cut) = std::pair(maxOf(width, 0), minOf(width, 0));
  x = padWithItself(x, mode == "reflect" ? Border::Mirror : Border::Edge, before, after);
  return n.ok() ? cropForPadding(x, cutBefore, cutAfter) : x;
}

Expr expandDiff(Node &n) {
  int64_t axis = n.axis("dim", n[0], -1), times = n.integer("n", 1);
  SmallVector<Expr> parts;
  for (Key key : {Key("prepend"), Key(0), Key("append")})
    if (n.has(key) && (times > 0 || key.position == 0))
      parts.push_back(n.operand(key));
  Expr x = n.b.concat(parts, axis);
  for (; times > 0 && n.mayUnroll(1); --times) {
    Size size = n.sizeOf(x, axis), length = maxOf(size - 1, 0);
    Expr later = x.sliceAxis(axis, size - length, length), earlier = x.sliceAxis(axis, 0, length);
    x = n.resultType().dtype == DType::Bool ? (~equal(later, earlier)).cast(x.dtype())
                                            : later - earlier;
  }
  return x;
}

template <Predicate keeps>
Expr expandTriangle(Node &n) {
  Expr x = n[0];
  if (!n.hasRank(x, 2))
    return x;
  Expr height = heightAboveDiagonal(x);
  return select(compare(keeps, height, n.has("diagonal") ? Operand(n["diagonal"]) : 0), x, 0);
}

Expr expandDiagEmbed(Node &n) {
  Expr x = n[0];
  Axes pair = n.resolve({n.integer("dim1", -2), n.integer("dim2", -1)}, x.rank() + 1);
  if (!n.hasRank(x, 1))
    return x;
  llvm::sort(pair);
  Sizes shape = x.sizes().dropBack();
  for (int64_t axis : pair)
    shape.insert(shape.begin() + axis, x.sizes().back() + std::abs(n.integer("offset")));
  Expr zeros = n.b.constant(x.dtype(), shape, 0);
  return writeThrough(zeros, takeDiagonal(n, zeros, -2, -1), x);
}

Expr expandDiag(Node &n) {
  Expr x = n[0];
  int64_t offset = n.integer("diagonal"), above = std::max<int64_t>(offset, 0),
          below = above - offset;
  if (!n.hasRank(x, 1, 2))
    return x;
  if (x.rank() == 1) {
    Expr square = insertAxis(x, 1).broadcast({x.count(), x.count()});
    return select(equal(heightAboveDiagonal(square), 0), square, 0)
        .pad({below, above}, {above, below});
  }
  Expr at = n.b.iota(maxOf(minOf(x.sizes()[0] - below, x.sizes()[1] - above), 0));
  return take(x.reshape(x.count()),
              at * at.filled(x.sizes()[1] + 1) + at.filled(below * x.sizes()[1] + above), 0);
}

} // namespace

void addSlicingOperators(OperatorTable &table) {
  using enum Operator::Kind;
  table.add("slice", [](Node &n) { return sliceOf(n, n[0]); }, Views);
  table.add("select", [](Node &n) { return selectFrom(n, n[0]); }, Views);
  table.add("narrow", expandNarrow, Views);
  table.add("split split_with_sizes unsafe_split unsafe_split_with_sizes", expandSplit, Views);
  table.add("chunk unsafe_chunk", expandChunk, Views);
  table.add("tensor_split", expandTensorSplit, Views);
  table.add("unbind", expandUnbind, Views);
  auto addScatter = [&](StringRef name, Expr (*view)(Node &, Expr)) {
    table.add(
        name,
        [=](Node &n) {
          Expr x = n[0], part = view(n, x);
          return writeThrough(x, part, n[1]);
        },
        IsLinear);
  };
  addScatter("slice_scatter", sliceOf);
  addScatter("select_scatter", selectFrom);
  addScatter("diagonal_scatter", [](Node &n, Expr x) { return takeDiagonal(n, x); });
  table.add("cat concat concatenate", expandCat, IsLinear);
  table.add("stack", expandStack, IsLinear);
  table.add("vstack", expandVstack, IsLinear);
  table.add("hstack", expandHstack, IsLinear);
  table.add("repeat tile", expandRepeat, IsLinear);
  table.add("repeat_interleave", expandRepeatInterleave);
  table.add("flip", expandFlip, IsLinear);
  table.add("flipud", [](Node &n) { return reverse(n[0], n.resolve(0, n[0].rank())); });
  table.add("fliplr", [](Node &n) { return reverse(n[0], n.resolve(1, n[0].rank())); });
  table.add("fft_fftshift", expandFftShift<1>, IsLinear);
  table.add("fft_ifftshift", expandFftShift<-1>, IsLinear);
  table.add("roll", expandRoll, IsLinear);
  table.add(
      "pad",
      [](Node &n) {
        return padArgument(n, n.choice("mode", {"constant", "reflect", "replicate", "circular"}));
      },
      IsLinear);
  table.add("constant_pad_nd", [](Node &n) { return padArgument(n, "constant"); }, IsLinear);
  table.addForRanks("reflection_pad{0}d",
                    [](Node &n, int64_t) -> Results { return padArgument(n, "reflect"); });
  table.addForRanks("replication_pad{0}d",
                    [](Node &n, int64_t) -> Results { return padArgument(n, "replicate"); });
  table.add("diff", expandDiff, IsLinear);
  table.add("tril", expandTriangle<Predicate::Le>);
  table.add("triu", expandTriangle<Predicate::Ge>);
  table.add("diag_embed", expandDiagEmbed);
  table.add("diag", expandDiag);
}

} // namespace ingot::torch
