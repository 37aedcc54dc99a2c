// Reading an image at computed positions.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Resampling.h"

namespace ingot::onnx {
namespace {

Results expandGridSample(Node &n) {
  constexpr int64_t mostAxes = 3;
  int64_t rank = n[0].rank();
  if (!n.hasRank(0, 3, 2 + mostAxes) || !n.hasRank(1, rank) ||
      !n.hasShape(1, Sizes::join({n[0].sizes()[0], n[1].sizes().slice(1, rank - 2), rank - 2})))
    return {};
  // In the order of `Outside`.
  static constexpr StringRef paddings[] = {"zeros", "border", "reflection"};
  auto outside = llvm::find(paddings, n.choice("padding_mode", paddings)) - std::begin(paddings);
  StringRef mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  using enum GridSampling::Mode;
  return GridSampling{mode == "nearest" ? Nearest : (mode.ends_with("cubic") ? Cubic : Linear),
                      static_cast<GridSampling::Outside>(outside), n.flag("align_corners")}
      .read(n[0], n[1]);
}

Results expandAffineGrid(Node &n) {
  Sizes size = n.inputShape(1);
  int64_t axes = std::ssize(size) - 2;
  if (!n.require((axes == 2 || axes == 3) && isValidShape(size),
                 "size must be a shape of 4 or 5 axes") ||
      !n.hasShape(0, {size[0], axes, axes + 1}))
    return {};
  return affineGrid(n[0], size, n.flag("align_corners"));
}

} // namespace

void addSamplingOperators(OperatorTable &table) {
  table.add("AffineGrid", expandAffineGrid);
  table.add("GridSample", expandGridSample);
}

} // namespace ingot::onnx
