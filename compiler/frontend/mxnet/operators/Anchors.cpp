// The anchor boxes of SSD and Faster R-CNN: making, matching and decoding them. None has a
// gradient.

#include "compiler/frontend/mxnet/operators/Box.h"
#include "compiler/frontend/mxnet/reader/Operator.h"

#include <cmath>

namespace ingot::mxnet {
namespace {

Expr fixed(Expr x) { return apply<StopGradientOp>(x); }

/// `most` counts only if it is positive.
Size limit(const Size &count, int64_t most) { return most > 0 ? minOf(count, most) : count; }

Results expandPriors(Node &n) {
  SmallVector<double> sizes = n.reals("sizes", 1), ratios = n.reals("ratios", 1);
  SmallVector<double> steps = n.reals("steps", {-1, -1}), offsets = n.reals("offsets", {0.5, 0.5});
  if (!n.require(n[0].rank() >= 4 && steps.size() == 2 && offsets.size() == 2,
                 "it needs data of 4 axes, two steps and two offsets"))
    return {};
  Size height = n[0].sizes()[2], width = n[0].sizes()[3];
  DType type = n[0].dtype();
  bool hasSteps = steps[0] > 0 && steps[1] > 0;
  Quantity down = hasSteps ? steps[0] : 1 / n.number(height),
           across = hasSteps ? steps[1] : 1 / n.number(width);
  SmallVector<Quantity> widths;
  SmallVector<double> heights;
  auto add = [&](double size, double ratio) {
    widths.push_back(size * n.number(height) / n.number(width) * std::sqrt(ratio));
    heights.push_back(size / std::sqrt(ratio));
  };
  for (double size : sizes)
    add(size, ratios[0]);
  for (double ratio : llvm::drop_begin(ratios))
    add(sizes[0], ratio);
  Box boxes = Box::fromCentre({(positions(n.b, width, 1, 3, type) + offsets[1]) * across,
                               (positions(n.b, height, 0, 3, type) + offsets[0]) * down,
                               Quantity::vector(n.b, type, widths), literal(n.b, type, heights)});
  Expr all = stack(boxes.corners(), 3);
  return (n.flag("clip", false) ? clamp(all, 0, 1) : all).reshape({1, all.count() / 4, 4});
}

/// As a vector of four.
Expr readVariances(Node &n) {
  SmallVector<double> variances = n.reals("variances", {0.1, 0.1, 0.2, 0.2});
  n.require(variances.size() == 4, "it needs four variances");
  return literal(n.b, n[0].dtype(), variances);
}

Results expandDetection(Node &n) {
  if (!n.require(
          n[0].rank() == 3 && n.needElements(n[0]) && n.needAtMost(2, n[0].sizes()[1]) &&
              n.needShape(n[1], {n[0].sizes()[0], 4 * n[0].sizes()[2]}) &&
              n.needShape(n[2], {1, n[0].sizes()[2], 4}),
          "it needs inputs of (batch, classes, anchors), (batch, 4 * anchors) and (1, anchors, 4)"))
    return {};
  Size batch = n[0].sizes()[0], count = n[0].sizes()[2];
  Expr foreground = n[0].sliceAxis(1, 1, n[0].sizes()[1] - 1);
  Expr scores = unstack(foreground.reduce(ReduceKind::Max, 1), 1, 0);
  Expr ids = unstack(argExtreme(foreground, 1, ReduceKind::Max), 1, 0).cast(n[0].dtype());
  Expr offsets = n[1].reshape({batch, count, 4}), variances = readVariances(n);
  Box boxes = Box::fromCorners(splitFour(n[2].conform({1, count, 4})))
                  .moved(splitFour(offsets * variances));
  if (n.flag("clip", true))
    boxes = boxes.map([](Expr edge) { return clamp(edge, 0, 1); });
  Expr valid = scores >= n.real("threshold", 0.01);
  Expr rows = stack({ids, scores, boxes.left, boxes.top, boxes.right, boxes.bottom}, 2);
  rows = takeRows(select(insertAxis(valid, 2), rows, -1), chosenFirst(valid));
  double threshold = n.real("nms_threshold", 0.5);
  if (threshold <= 0 || threshold > 1)
    return fixed(rows);

  // Only the best rows are sorted. The others keep their place, and lose their class.
  Size top = limit(count, n.integer("nms_topk", -1));
  Expr isListed = unstack(rows, 2, 0) >= 0;
  Expr best = takeRows(rows, chosenFirst(isListed, unstack(rows, 2, 1)).sliceAxis(1, 0, top));
  ids = unstack(best, 2, 0);
  Expr kept =
      nms(Box::fromCorners(splitFour(best, 2)), n.flag("force_suppress", false) ? Expr() : ids,
          ids >= 0, threshold, /*inclusive=*/true);
  rows = n.b.concat({best, rows.sliceAxis(1, top, count - top)}, 1);
  Expr isDropped = ~insertAxis(kept, 2).pad({0, 0, 0}, {0, count - top, 0});
  return fixed(select(isDropped & equal(positions(n.b, 6, 2, 3), 0), -1, rows));
}

/// For `scores` of [batch, rows, columns], each row's column or -1. In each round the best
/// remaining pair is matched, if it is above `least`. Rounds beyond the last pair change nothing.
Expr matchGreedily(Node &n, Expr scores, double least, int64_t rounds) {
  if (n.b.failed())
    return scores;
  Size batch = scores.sizes()[0], rows = scores.sizes()[1], columns = scores.sizes()[2];
  Expr row = positions(n.b, rows, 1, 3), column = positions(n.b, columns, 2, 3);
  Expr matches = n.b.constant(DType::I64, {batch, rows, 1}, -1);
  for (int64_t round = 0; round < rounds; ++round) {
    Expr flat = scores.reshape({batch, rows * columns, 1});
    Expr best = argExtreme(flat, 1, ReduceKind::Max),
         isFound = flat.reduce(ReduceKind::Max, 1) > least;
    Expr bestColumn = apply<ModOp>(best, best.filled(columns));
    Expr isRow = isFound & equal(row, best / best.filled(columns));
    matches = select(isRow, bestColumn, matches);
    scores = select(isRow | equal(column, bestColumn), -HUGE_VAL, scores);
  }
  return unstack(matches, 2, 0);
}

Results expandMatching(Node &n) {
  Sizes shape = n[0].sizes();
  if (!n.require(shape.size() >= 2 && n.needElements(shape), "it needs matrices of scores"))
    return {};
  Size rows = shape.dropBack().back(), columns = shape.back();
  // MXNet stops only once it has passed `topk`.
  int64_t top = n.integer("topk", -1);
  int64_t rounds = limit(minOf(rows, columns), top > 0 ? top + 1 : 0).max();
  double sign = n.flag("is_ascend", false) ? -1 : 1, least = n.real("threshold") * sign;
  if (!n.mayUnroll(rounds))
    return {};
  Expr matches =
      matchGreedily(n, groupAxes(n[0], n[0].rank() - 2, n[0].rank() - 1) * sign, least, rounds);
  Expr isMatch = equal(insertAxis(matches, 2), positions(n.b, columns, 2, 3));
  Expr partners = select(isMatch, positions(n.b, rows, 1, 3), -1).reduce(ReduceKind::Max, 1);
  return {matches.cast(n[0].dtype()).reshape(shape.dropBack()),
          partners.cast(n[0].dtype()).reshape(Sizes::join({shape.dropBack(2), columns}))};
}

/// The unmatched anchors that are least like the background, up to a multiple of the matched.
Expr mineNegatives(Node &n, Expr isPositive, Expr bestOverlap) {
  Expr isEligible = ~isPositive;
  isEligible = isEligible & (bestOverlap < n.real("negative_mining_thresh", 0.5));
  Expr background = unstack(n.b.create<SoftmaxOp>(n[2], 1, /*logarithm=*/false), 1, 0);
  Expr rank = argsort(chosenFirst(isEligible, -background), 1, /*descending=*/false);
  Expr wanted = isPositive.cast(DType::F32).sum(1) * n.real("negative_mining_ratio");
  return isEligible & (rank < wanted.cast(DType::I64));
}

Results expandTargets(Node &n) {
  if (!n.require(n[0].rank() == 3 && n[1].rank() == 3 && n[2].rank() == 3 && n.needElements(n[1]) &&
                     n.needElements(n[2]) && n.needAtMost(5, n[1].sizes()[2]) &&
                     n.needEqual(n[1].sizes()[0], n[2].sizes()[0]) &&
                     n.needShape(n[0], {1, n[2].sizes()[2], 4}),
                 "it needs inputs of (1, anchors, 4), (batch, objects, 5) and (batch, classes, "
                 "anchors)") ||
      !n.mayUnroll(n[1].sizes()[1].max()))
    return {};
  Size batch = n[1].sizes()[0], objects = n[1].sizes()[1], count = n[0].sizes()[1];
  Expr isReal = equal(cumulative(equal(unstack(n[1], 2, 0), -1).cast(DType::I32), 1), 0);
  Box anchors = Box::fromCorners(splitFour(n[0].conform({1, count, 4})));
  Box truths = Box::fromCorners(splitFour(insertAxis(n[1], 1), 1));
  Expr overlaps = anchors.map([](Expr edge) { return insertAxis(edge, 2); }).overlap(truths);
  overlaps = select(insertAxis(isReal, 1), overlaps, -1);

  Expr matches = matchGreedily(n, overlaps, 1e-6, objects.max());
  Expr bestOverlap = unstack(overlaps.reduce(ReduceKind::Max, 2), 2, 0);
  if (double least = n.real("overlap_threshold", 0.5); least > 0) {
    Expr nearest = unstack(argExtreme(overlaps, 2, ReduceKind::Max), 2, 0);
    nearest = select(bestOverlap > least, nearest, -1);
    matches = select(matches >= 0, matches, nearest);
  }
  Expr isPositive = matches >= 0, matched = takeRows(n[1], matches);
  Expr isNegative = isReal.sliceAxis(1, 0, 1);
  if (n.real("negative_mining_ratio", -1) > 0)
    isNegative = isNegative & mineNegatives(n, isPositive, bestOverlap);

  Expr offsets = stack(anchors.offsetsTo(Box::fromCorners(splitFour(matched, 1))), 2);
  Expr variances = readVariances(n), mask = insertAxis(isPositive, 2).broadcast({batch, count, 4});
  Expr classes = unstack(matched, 2, 0) + 1;
  Expr others = select(isNegative, classes.filled(0), n.real("ignore_label", -1));
  return {fixed(select(mask, offsets / variances, 0)).reshape({batch, 4 * count}),
          mask.cast(n[0].dtype()).reshape({batch, 4 * count}),
          fixed(select(isPositive, classes, others))};
}

/// Faster R-CNN's anchors as [height, width, kinds]. Its boxes include their last pixel, so here
/// they reach one further.
Box makeRegionAnchors(Node &n, const Size &height, const Size &width, double stride) {
  SmallVector<double> widths, heights;
  for (double ratio : n.reals("ratios", {0.5, 1, 2})) {
    for (double scale : n.reals("scales", {4, 8, 16, 32})) {
      double base = std::round(std::sqrt(std::floor(stride * stride / ratio)));
      widths.push_back(base * scale);
      heights.push_back(std::round(base * ratio) * scale);
    }
  }
  n.require(n.needEqual(n[0].sizes()[1], 2 * std::ssize(widths)),
            "the scores need two channels for each scale and ratio");
  DType type = n[0].dtype();
  return Box::fromCentre({(positions(n.b, width, 1, 3, type) + 0.5) * stride,
                          (positions(n.b, height, 0, 3, type) + 0.5) * stride,
                          literal(n.b, type, widths), literal(n.b, type, heights)});
}

/// [batch, anchors, 5]: the corners and the score, which is -1 for a box too small or off the
/// image.
Expr decodeRegions(Node &n) {
  Size batch = n[0].sizes()[0], kinds = n[0].sizes()[1] / 2, height = n[0].sizes()[2],
       width = n[0].sizes()[3];
  auto stride = static_cast<double>(n.positive("feature_stride", 16));
  Box anchors = makeRegionAnchors(n, height, width, stride);
  if (!n.ok())
    return {};
  auto deltas = splitFour(n[1].conform({batch, 4 * kinds, height, width})
                              .moveAxis(1, 3)
                              .reshape({batch, height, width, kinds, 4}));
  Box boxes = n.flag("iou_loss", false) ? Box{anchors.left + deltas[0], anchors.top + deltas[1],
                                              anchors.right + deltas[2], anchors.bottom + deltas[3]}
                                        : anchors.moved(deltas);
  auto info = [&](int64_t i) { return unstack(n[2], 1, i).alongAxis(0, 4); };
  Expr lastRow = info(0) - 1, lastColumn = info(1) - 1,
       least = info(2) * n.real("rpn_min_size", 16);
  boxes = {clamp(boxes.left, 0, lastColumn), clamp(boxes.top, 0, lastRow),
           clamp(boxes.right - 1, 0, lastColumn), clamp(boxes.bottom - 1, 0, lastRow)};

  auto isBeyond = [&](int64_t axis, const Size &size) {
    Expr cell = positions(n.b, size, axis + 1, 4, n[0].dtype());
    return cell >= truncated(info(axis) / stride);
  };
  Expr isNarrow = boxes.right - boxes.left + 1 < least,
       isSmall = isNarrow | (boxes.bottom - boxes.top + 1 < least);
  Expr isBelow = isBeyond(0, height), isUseless = isSmall | (isBelow | isBeyond(1, width));
  Expr margin = select(isSmall, least / 2, 0),
       scores = n[0].sliceAxis(1, kinds, kinds).moveAxis(1, 3);
  return stack({boxes.left - margin, boxes.top - margin, boxes.right + margin,
                boxes.bottom + margin, select(isUseless, -1, scores)},
               4)
      .reshape({batch, height * width * kinds, 5});
}

Results expandProposals(Node &n) {
  Sizes shape = n[0].sizes();
  if (!n.require(
          shape.size() == 4 && n.needElements(shape) &&
              n.needShape(n[1], {shape[0], 2 * shape[1], shape[2], shape[3]}) &&
              n.needShape(n[2], {shape[0], 3}),
          "it needs scores, twice as many channels of offsets, and 3 numbers for each image"))
    return {};
  Size batch = shape[0], count = shape[1] / 2 * shape[2] * shape[3];
  Size before = limit(count, n.integer("rpn_pre_nms_top_n", 6000));
  int64_t after = n.positive("rpn_post_nms_top_n", 300);
  Expr rows = decodeRegions(n);
  if (!rows)
    return {};
  rows = takeRows(rows, argsort(unstack(rows, 2, 4), 1, /*descending=*/true, before));
  Box boxes = Box::fromCorners(splitFour(rows));
  Expr all = n.b.constant(DType::Bool, {batch, before}, 1);
  Expr kept = nms({boxes.left, boxes.top, boxes.right + 1, boxes.bottom + 1}, {}, all,
                  n.real("threshold", 0.7), /*inclusive=*/false);
  // Too few survivors are repeated.
  Expr survivors = kept.cast(DType::I64).sum(1),
       turns = apply<ModOp>(positions(n.b, after, 1, 2), survivors);
  rows = fixed(takeRows(rows, takeAlong(chosenFirst(kept), turns, 1)));
  Expr images = positions(n.b, batch, 0, 3, n[0].dtype()).broadcast({batch, after, 1});
  Results results(n.b.concat({images, rows.sliceAxis(2, 0, 4)}, 2).reshape({batch * after, 5}));
  if (n.flag("output_score", false))
    results.push_back(rows.sliceAxis(2, 4, 1).reshape({batch * after, 1}));
  return results;
}

} // namespace

void addAnchorOperators(OperatorTable &table) {
  table.add({"_contrib_bipartite_matching"},
            {.expand = expandMatching, .countOutputs = fixedOutputs<2>});
  table.add({"_contrib_MultiBoxPrior", "_npx_multibox_prior"}, {expandPriors});
  table.add({"_contrib_MultiBoxDetection", "_npx_multibox_detection"},
            {expandDetection, {"cls_prob", "loc_pred", "anchor"}});
  table.add({"_contrib_MultiBoxTarget", "_npx_multibox_target"},
            {.expand = expandTargets,
             .inputs = {"anchor", "objects", "cls_pred"},
             .countOutputs = fixedOutputs<3>});
  table.add(
      {"_contrib_Proposal", "_contrib_MultiProposal"},
      {.expand = expandProposals,
       .inputs = {"cls_prob", "bbox_pred", "im_info"},
       .countOutputs = [](Settings &s) -> int64_t { return 1 + s.flag("output_score", false); }});
}

} // namespace ingot::mxnet
