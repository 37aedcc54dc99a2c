// Operators whose results have as many elements as the data selects.

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

Results expandNonZero(Node &n) {
  Expr at = n.findTrue(n[0].dtype() == DType::Bool ? n[0] : ~equal(n[0], 0));
  if (!n.ok() || n[0].rank() == 0)
    return n.b.constant(DType::I64, {0, at.count()}, 0.0);
  return n[0].rank() == 1 ? insertAxis(at, 0) : stack(unravel(at, n[0].sizes()), 0);
}

Results expandCompress(Node &n) {
  Expr x = n.has("axis") ? n[0] : n[0].reshape(n[0].count());
  int64_t axis = n.has("axis") ? n.axis(0) : 0;
  if (!n.hasRank(1, 1))
    return {};
  // A longer condition is cut short, as in ONNX Runtime.
  return take(x, n.findTrue(n[1].sliceAxis(0, 0, minOf(n[1].count(), x.sizes()[axis]))), axis);
}

/// The order of the rows of a matrix, by one stable sort for each column from the last to the
/// first.
Expr sortRows(Node &n, Expr rows) {
  constexpr int64_t mostColumns = 256;
  int64_t columns = n.fixed(rows.sizes()[1], "the size of the slices that it compares");
  n.require(columns <= mostColumns,
            "it compares slices of at most " + Twine(mostColumns) + " elements");
  rows = rows.dtype() == DType::Bool ? rows.cast(DType::U8) : rows;
  Expr order = n.b.iota(rows.sizes()[0]);
  for (int64_t column = columns; n.ok() && column-- > 0;)
    order =
        take(order, argsort(take(unstack(rows, 1, column), order, 0), 0, /*descending=*/false), 0);
  return order;
}

Results expandUnique(Node &n) {
  Expr x = n.has("axis") ? n[0] : n[0].reshape(n[0].count());
  int64_t axis = n.has("axis") ? n.axis(0) : 0;
  if (!n.ok())
    return {};
  Size count = x.sizes()[axis];
  Expr rows = x.moveAxis(axis, 0);
  rows = rows.reshape({count, rows.sizes().dropFront().product()});
  Expr order = sortRows(n, rows), at = n.b.iota(count), sorted = take(rows, order, 0);
  Expr before = take(sorted, at - 1, 0), isSame = equal(sorted, before);
  if (isFloat(x.dtype()))
    isSame = isSame | (isNan(sorted) & isNan(before));
  Expr isNew = equal(at, 0) | ((~isSame).cast(DType::I64).sum(1).reshape(count) > 0);

  Expr starts = n.findTrue(isNew), kinds = n.b.iota(starts.count());
  Expr isLast = equal(kinds, kinds.filled(starts.count() - 1));
  Expr counts = select(isLast, starts.filled(count), take(starts, kinds + 1, 0)) - starts;
  Expr firsts = take(order, starts, 0);
  Expr inverse = scatterRows(at, order, cumulative(isNew.cast(DType::I64), 0) - 1, std::nullopt);
  if (!n.flag("sorted", true)) {
    Expr byPlace = argsort(firsts, 0, /*descending=*/false);
    inverse = take(scatterRows(kinds, byPlace, kinds, std::nullopt), inverse, 0);
    firsts = take(firsts, byPlace, 0);
    counts = take(counts, byPlace, 0);
  }
  return {take(x, firsts, axis), firsts, inverse, counts};
}

/// [..., 4] as left, top, right and bottom.
SmallVector<Expr> readCorners(Node &n, Expr boxes) {
  SmallVector<Expr> low, high;
  for (int64_t axis : {0, 1}) {
    Expr first = unstack(boxes, boxes.rank() - 1, axis),
         second = unstack(boxes, boxes.rank() - 1, axis + 2);
    low.push_back(n.flag("center_point_box") ? first - second / 2 : apply<MinOp>(first, second));
    high.push_back(n.flag("center_point_box") ? first + second / 2 : apply<MaxOp>(first, second));
  }
  low.append(high);
  return low;
}

Results expandNonMaxSuppression(Node &n) {
  if (!n.hasRank(0, 3) || !n.hasRank(1, 3))
    return {};
  Size batch = n[0].sizes()[0], count = n[0].sizes()[1], classes = n[1].sizes()[1];
  if (!n.hasShape(0, {batch, count, 4}) || !n.hasShape(1, {batch, classes, count}))
    return {};
  if (n[1].count() == 0)
    return n.b.constant(DType::I64, {0, 3}, 0.0);
  Size lists = batch * classes;
  Expr scores = n[1].reshape({lists, count}), order = argsort(scores, 1, /*descending=*/true);
  Expr candidates = n[4] ? takeAlong(scores, order, 1) > n.scalar(4)
                         : n.b.constant(DType::Bool, {lists, count}, 1);
  Expr boxes = takeRows(n[0], order.reshape({batch, classes * count})).reshape({lists, count, 4});
  Expr most = n[2] ? n.scalar(2).cast(DType::I64) : n.b.constant(DType::I64, {}, 0.0),
       threshold = n.scalar(3);
  threshold =
      n.expect(threshold, (threshold >= 0) & (threshold <= 1), "iou_threshold must be from 0 to 1");
  Expr kept = n.b.create<NmsOp>(stack(readCorners(n, boxes), 1), scores.filled(0.0), candidates,
                                ValueRange{threshold.cast(DType::F64), most}, llvm::APFloat(0.0),
                                /*inclusive=*/false);

  std::optional<Tensor> known = n.known(most);
  Size each = known ? clamp(known->integer(0), 0, count.max()) : count;
  Expr at = n.findTrue(kept, (lists * each).max());
  SmallVector<Expr> tuples = unravel(at, {batch, classes, count});
  tuples[2] = take(order.reshape(order.count()), at, 0);
  return stack(tuples, 1);
}

} // namespace

void addSelectionOperators(OperatorTable &table) {
  table.add("NonZero", expandNonZero);
  table.add("Compress", expandCompress);
  table.add("Unique", expandUnique);
  table.add("NonMaxSuppression", expandNonMaxSuppression);
}

} // namespace ingot::onnx
