// Operators of detectors that read an image between its pixels.

#include "compiler/frontend/eager/Regions.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Convolution.h"
#include "ops/compose/Sampling.h"

namespace ingot::onnx {
namespace {

Results expandRoiAlign(Node &n) {
  if (!n.hasRank(0, 4) || !n.hasRank(1, 2) || !n.hasShape(1, {n[1].sizes()[0], 4}) ||
      !n.hasShape(2, n[1].sizes()[0]))
    return {};
  return RegionAlignment{
      .bins = {n.positive("output_height"), n.positive("output_width")},
      .kind = n.choice("mode", {"avg", "max"}) == "max" ? ReduceKind::Max : ReduceKind::Sum,
      .scale = n.real("spatial_scale", 1),
      .ratio = n.integer("sampling_ratio") > 0 ? n.positive("sampling_ratio") : 0,
      .isCentred = n.opset >= 16 && n.choice("coordinate_transformation_mode",
                                             {"half_pixel", "output_half_pixel"}) == "half_pixel"}
      .pool(n, n[0], n[1], n.indices(2));
}

Results expandDeformConv(Node &n) {
  enum : uint8_t { Image, Weight, Offsets, Bias, Mask };
  if (!n.hasRank(Image, 4) || !n.hasRank(Weight, 4) || !n.hasRank(Offsets, 4))
    return {};
  int64_t parts = n.positive("offset_group");
  Shape pads = n.sizes("pads", 4, 0);
  ConvWindow window{n.sizes("strides", 2, 1),
                    n.sizes("dilations", 2, 1),
                    {pads[0], pads[1]},
                    {pads[2], pads[3]},
                    n.positive("group")};
  Expr filter = toFilter(n[Weight], 1);
  Sizes result = conv(n[Image].moveAxis(1, 3), filter, window).sizes();
  Size moved = parts * n[Weight].sizes().takeBack(2).product();
  if (!n.ok() ||
      !n.requireEqual(n[Image].sizes()[1] % parts, 0, "offset_group must divide the channels") ||
      !n.hasShape(Offsets, {result[0], 2 * moved, result[1], result[2]}) ||
      !n.hasShape(Mask, {result[0], moved, result[1], result[2]}) || !n.hasShape(Bias, result[3]))
    return {};
  Expr y = deformedConv(n[Image], filter, n[Offsets], n[Mask], parts, window, Taps::withZeros);
  return (n[Bias] ? y + n[Bias] : y).moveAxis(3, 1);
}

} // namespace

void addRegionOperators(OperatorTable &table) {
  table.add("RoiAlign", expandRoiAlign);
  table.add("DeformConv", expandDeformConv);
}

} // namespace ingot::onnx
