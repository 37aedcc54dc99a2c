#include "compiler/frontend/mxnet/operators/Box.h"

#include "ops/dialect/Ops.h"

#include <cmath>

namespace ingot::mxnet {

std::array<Expr, 4> splitFour(Expr x, int64_t first) {
  auto column = [&](int64_t i) { return unstack(x, x.rank() - 1, first + i); };
  return {column(0), column(1), column(2), column(3)};
}

Box Box::fromCorners(const std::array<Expr, 4> &corners) {
  return {corners[0], corners[1], corners[2], corners[3]};
}

Box Box::fromCentre(const std::array<Expr, 4> &centre) {
  auto [x, y, width, height] = centre;
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

std::array<Expr, 4> Box::centre() const {
  return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
}

Box Box::map(function_ref<Expr(Expr)> function) const {
  return {function(left), function(top), function(right), function(bottom)};
}

static Expr areaOf(const Box &box) {
  Expr width = apply<ReluOp>(box.right - box.left);
  return width * apply<ReluOp>(box.bottom - box.top);
}

Expr Box::overlap(const Box &other) const {
  Expr common = areaOf({apply<MaxOp>(left, other.left), apply<MaxOp>(top, other.top),
                        apply<MinOp>(right, other.right), apply<MinOp>(bottom, other.bottom)});
  Expr own = areaOf(*this), ratio = common / (own + areaOf(other) - common);
  return apply<StopGradientOp>(select(common > 0, ratio, 0));
}

Box Box::moved(const std::array<Expr, 4> &offsets) const {
  auto [x, y, width, height] = centre();
  return fromCentre({offsets[0] * width + x, offsets[1] * height + y,
                     apply<ExpOp>(offsets[2]) * width, apply<ExpOp>(offsets[3]) * height});
}

std::array<Expr, 4> Box::offsetsTo(const Box &target) const {
  std::array<Expr, 4> from = centre(), to = target.centre();
  return {(to[0] - from[0]) / from[2], (to[1] - from[1]) / from[3], apply<LogOp>(to[2] / from[2]),
          apply<LogOp>(to[3] / from[3])};
}

Expr nms(const Box &boxes, Expr classes, Expr candidates, double threshold, bool inclusive) {
  Expr corners = stack(boxes.corners(), 1);
  return corners.builder().create<NmsOp>(corners, classes ? classes : boxes.left.filled(0),
                                         candidates, ValueRange(), llvm::APFloat(threshold),
                                         inclusive);
}

Expr chosenFirst(Expr chosen, Expr scores) {
  return argsort(scores ? select(chosen, scores, -HUGE_VAL) : chosen, 1, /*descending=*/true);
}

} // namespace ingot::mxnet
