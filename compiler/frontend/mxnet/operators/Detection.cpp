// Operators on lists of boxes.

#include "compiler/frontend/mxnet/operators/Box.h"
#include "compiler/frontend/mxnet/reader/Operator.h"

namespace ingot::mxnet {
namespace {

bool isCentre(Settings &s, StringRef key) {
  return s.choice(key, {"corner", "center"}) == "center";
}

Box readBoxes(Expr x, int64_t first, bool isCentred) {
  return isCentred ? Box::fromCentre(splitFour(x, first)) : Box::fromCorners(splitFour(x, first));
}

Results expandNms(Node &n) {
  int64_t rank = n[0].rank();
  Size columns = rank < 2 ? 0 : n[0].sizes().back();
  int64_t first = n.integer("coord_start", 2), score = n.integer("score_index", 1),
          id = n.integer("id_index", -1);
  if (!n.require(
          first >= 0 && score >= 0 && n.needAtMost(std::max({first + 3, score, id}) + 1, columns),
          "coord_start, score_index or id_index does not suit data of shape " + n[0].sizes().str()))
    return {};
  if (n[0].count() == 0)
    return n[0];
  int64_t most = n.integer("topk", -1);
  Size count = n[0].sizes()[rank - 2], top = most < 0 ? count : minOf(most, count);
  if (top == 0)
    return n[0];

  auto isValid = [&](Expr rows) {
    Expr valid = unstack(rows, 2, score) > n.real("valid_thresh", 0);
    return id < 0 ? valid
                  : valid & ~equal(truncated(unstack(rows, 2, id)), n.real("background_id", -1));
  };
  Expr rows = groupAxes(n[0], rank - 2, rank - 1), valid = isValid(rows);
  rows = takeRows(rows, chosenFirst(valid, unstack(rows, 2, score)).sliceAxis(1, 0, top));
  bool wasCentre = isCentre(n, "in_format");
  Box boxes = readBoxes(rows, first, wasCentre);
  Expr classes =
      id < 0 || n.flag("force_suppress", false) ? Expr() : truncated(unstack(rows, 2, id));
  Expr kept =
      nms(boxes, classes, isValid(rows), n.real("overlap_thresh", 0.5), /*inclusive=*/false);

  if (isCentre(n, "out_format") != wasCentre) {
    // MXNet takes a negative first coordinate for an empty row, and leaves it as it is.
    Expr old = rows.sliceAxis(2, first, 4),
         converted = stack(wasCentre ? boxes.corners() : boxes.centre(), 2);
    rows =
        n.b.concat({rows.sliceAxis(2, 0, first), select(old.sliceAxis(2, 0, 1) < 0, old, converted),
                    rows.sliceAxis(2, first + 4, columns - first - 4)},
                   2);
  }
  rows = select(insertAxis(kept, 2), rows, -1);
  return takeRows(rows, chosenFirst(kept))
      .pad({0, 0, 0}, {0, count - top, 0}, -1)
      .reshape(n[0].sizes());
}

bool holdsBoxes(Node &n, size_t input, int64_t rank = 0) {
  Expr x = n[input];
  return n.require(
      x.rank() >= 2 && (rank == 0 || x.rank() == rank) && n.needEqual(x.sizes().back(), 4),
      "input " + Twine(input) + " has shape " + x.sizes().str() + ", which is not that of boxes");
}

Results expandOverlap(Node &n) {
  if (!holdsBoxes(n, 0) || !holdsBoxes(n, 1))
    return {};
  auto listBoxes = [&](Expr x, int64_t axis) {
    Sizes others = x.sizes().dropBack(), list{1, 1, 4};
    list[axis] = others.product();
    return readBoxes(x.conform(Sizes::join({others, 4})).reshape(list), 0, isCentre(n, "format"));
  };
  Box lhs = listBoxes(n[0], 0), rhs = listBoxes(n[1], 1);
  return lhs.overlap(rhs).reshape(Sizes::join({n[0].sizes().dropBack(), n[1].sizes().dropBack()}));
}

Results expandDecode(Node &n) {
  if (!holdsBoxes(n, 0, 3) || !holdsBoxes(n, 1, 3))
    return {};
  std::array<Expr, 4> offsets = splitFour(n[0]);
  for (auto [i, offset] : llvm::enumerate(offsets)) {
    offset = offset * n.real("std" + std::to_string(i), 1);
    if (double most = n.real("clip", -1); i >= 2 && most > 0)
      offset = apply<MinOp>(offset, most);
  }
  Box anchors = readBoxes(n[1], 0, n.choice("format", {"center", "corner"}) == "center");
  return apply<StopGradientOp>(stack(anchors.moved(offsets).corners(), 2));
}

Results expandEncode(Node &n) {
  if (!holdsBoxes(n, 2, 3) || !holdsBoxes(n, 3, 3) ||
      !n.require(n.needShape(n[0], n[2].sizes().dropBack()) && n.needShape(n[1], n[0].sizes()),
                 "it needs one sample and one match for each anchor"))
    return {};
  Box anchors = readBoxes(n[2], 0, false), matched = readBoxes(takeRows(n[3], n[1]), 0, false);
  Expr targets = (stack(anchors.offsetsTo(matched), 2) - n[4]) / n[5];
  Expr isPositive = (insertAxis(n[0], 2) > 0.5).broadcast(n[2].sizes());
  return {apply<StopGradientOp>(select(isPositive, targets, 0)), isPositive.cast(n[0].dtype())};
}

} // namespace

void addDetectionOperators(OperatorTable &table) {
  table.add({"_contrib_box_nms", "_contrib_box_non_maximum_suppression"},
            {.expand = expandNms, .constrain = sameShapeAndDType});
  table.add({"_contrib_box_iou"}, {expandOverlap, {"lhs", "rhs"}});
  table.add({"_contrib_box_decode"}, {expandDecode, {"data", "anchors"}});
  table.add({"_contrib_box_encode"},
            {.expand = expandEncode,
             .inputs = {"samples", "matches", "anchors", "refs", "means", "stds"},
             .countOutputs = fixedOutputs<2>});
}

} // namespace ingot::mxnet
