// torchvision's own operators.

#include "compiler/frontend/eager/Regions.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Convolution.h"
#include "ops/compose/Sampling.h"

namespace ingot::torch {

namespace {

Expr expandSuppression(Node &n) {
  Expr boxes = n[0].widened(), scores = n[1];
  if (!n.hasRank(boxes, 2, 2) || !n.hasRank(scores, 1, 1))
    return boxes;
  Size count = scores.count();
  if (count == 0)
    return n.b.iota(0);
  Expr order = argsort(scores, 0, /*descending=*/true);
  Expr corners = take(boxes, order, 0).transpose({1, 0}).reshape({1, 4, count});
  Expr kept = n.b.create<NmsOp>(corners, n.b.constant(boxes.dtype(), {1, count}, 0),
                                n.b.constant(DType::Bool, {1, count}, 1), ValueRange(),
                                llvm::APFloat(n.real(2)), /*inclusive=*/false);
  return take(order, n.findTrue(kept), 0);
}

Expr expandRegionAlign(Node &n) {
  Expr images = n[0], regions = n[1];
  RegionAlignment how{{n.perAxis(3, 1, 1)[0], n.perAxis(4, 1, 1)[0]},
                      ReduceKind::Sum,
                      n.real(2),
                      n.integer(5) > 0 ? n.perAxis(5, 1, 1)[0] : 0,
                      n.flag(6)};
  if (!n.hasRank(images, 4, 4) || !n.hasRank(regions, 2, 2) ||
      !n.require(regions.sizes()[1] == 5, "a region needs its image and four corners"))
    return images;
  return how.pool(n, images, regions.sliceAxis(1, 1, 4), unstack(regions, 1, 0).cast(DType::I64));
}

Expr expandDeformedConvolution(Node &n) {
  auto read = [&](int first, int64_t least) {
    return Integers{n.perAxis(first, 1, least)[0], n.perAxis(first + 1, 1, least)[0]};
  };
  ConvWindow window{read(5, 1), read(9, 1), read(7, 0), read(7, 0), n.perAxis(11, 1, 1)[0]};
  Expr images = n.operand(0), weight = n.operand(1), offsets = n.operand(2), mask = n.operand(3);
  int64_t parts = n.perAxis(12, 1, 1)[0];
  if (!n.hasRank(images, 4, 4) || !n.hasRank(weight, 4, 4) || !n.hasRank(offsets, 4, 4))
    return images;
  Expr y = deformedConv(images, toFilter(weight), offsets, n.flag(13) ? mask : Expr(), parts,
                        window, Taps::withZeros);
  return fromChannelsLast(y + n.operand(4));
}

} // namespace

void addVisionOperators(OperatorTable &table) {
  table.add("torchvision.nms", expandSuppression);
  table.add("torchvision.roi_align", expandRegionAlign);
  table.add("torchvision.deform_conv2d", expandDeformedConvolution);
}

} // namespace ingot::torch
