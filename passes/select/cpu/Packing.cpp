#include "passes/select/cpu/Packing.h"

#include "ops/compose/ConvViews.h"
#include "ops/dialect/Ops.h"
#include "passes/select/cpu/Winograd.h"
#include "passes/select/cpu/WordProducts.h"

namespace ingot::cpu {

PackingAttr packWhole(const Product &product, CpuAttr target) {
  return PackingAttr::get(target.getContext(), choosePanelWidth(product, target), /*parts=*/1,
                          /*winograd_tile=*/0, /*in_words=*/false);
}

namespace {

constexpr int64_t longSum = 2048;

PackingChoice packInParts(Product product, int64_t parts, CpuAttr target) {
  // Partial sums of a narrow type would each be rounded.
  parts = byteSizeOf(product.type) < 4 ? 1 : parts;
  product.batches *= parts;
  product.depth /= parts;
  int64_t width = choosePanelWidth(product, target);
  return {PackingAttr::get(target.getContext(), width, parts, /*winograd_tile=*/0,
                           /*in_words=*/!isFloat(product.type)),
          (product.batches * product.depth * roundUp(product.columns, width)).typical(),
          product.rows.typical()};
}

PackingChoice packMatmul(MatmulOp op, bool isFixed, CpuAttr target) {
  Sizes shape = sizesOf(op);
  Product sizes{dtypeOf(op.getType()), shape[shape.size() - 2], op.getDepth(), shape.back(),
                shape.dropBack(2).product()};
  // Packing pays if it is done once, or if several tiles of rows then read long panels.
  constexpr int64_t manyRows = 16, shortSum = 64;
  if (!isFixed && !op.getTransposeRhs() &&
      (sizes.rows.max() < manyRows || sizes.depth.max() <= shortSum))
    return {};
  // A sum that would overflow the cache is cut in parts.
  constexpr int64_t fewestRows = 32, partLength = 768;
  int64_t depth = sizes.depth.fixed().value_or(0);
  bool isLong = shape.size() == 2 && sizes.rows.max() >= fewestRows &&
                sizes.rows.typical() <= mostRowsInParts && depth >= longSum;
  return packInParts(sizes, isLong ? std::gcd(depth, depth / partLength) : 1, target);
}

/// Into how many parts to cut the sum of each window. With few windows and a long sum, two panels
/// and the windows would overflow the cache, and the partial sums are small.
int64_t chooseConvParts(const ConvGeometry &g, const Product &sizes) {
  constexpr int64_t fewestWindows = 16, mostWindows = 64, partLength = 1024;
  int64_t windows = sizes.rows.typical(), depth = sizes.depth.constant();
  if (windows < fewestWindows || windows > mostWindows || depth < longSum)
    return 1;
  // A part of whole rows of taps finds its pixels with no division.
  return product(g.taps()) > 1 ? g.taps()[0] : std::gcd(depth, depth / partLength);
}

PackingChoice packConv(const ConvGeometry &g, DType type, bool isFixed, bool allowsWinograd,
                       CpuAttr target) {
  if (g.isDepthwise())
    return {};
  Product sizes{type, g.windowCount(), product(ArrayRef(g.filter).drop_back()),
                g.featuresPerGroup(), g.groups};
  std::optional<int64_t> tile =
      allowsWinograd && type == DType::F32 ? chooseWinogradTile(g, isFixed, target) : std::nullopt;
  if (!tile)
    return packInParts(sizes, chooseConvParts(g, sizes), target);
  PackingAttr packing = chooseWinogradPacking(g, *tile, target);
  int64_t side = *tile + g.taps()[0] - 1;
  return {packing, side * side * g.channelCount() * roundUp(g.featureCount(), packing.getWidth()),
          sizes.rows.typical()};
}

} // namespace

PackingChoice choosePacking(Operation *contraction, bool isFixed, bool allowsWinograd) {
  CpuAttr target = getCpu(contraction);
  DType type = dtypeOf(contraction->getResult(0));
  if (std::optional<Product> words = findProductInWords(contraction, isFixed, allowsWinograd))
    return packInParts(*words, /*parts=*/1, target);
  if (!isFloat(type))
    return {};
  if (auto op = dyn_cast<MatmulOp>(contraction))
    return packMatmul(op, isFixed, target);
  if (auto op = dyn_cast<ConvOp>(contraction))
    return packConv(op.getGeometry(), type, isFixed, allowsWinograd, target);
  auto op = dyn_cast<ConvTransposeOp>(contraction);
  if (!op || op.getGeometry().isDepthwise())
    return {};
  ConvGeometry g = op.getGeometry();
  if (std::optional<ConvGeometry> forward = asForwardConv(g))
    return packConv(*forward, type, isFixed, allowsWinograd, target);
  return packInParts({type, g.windowCount(), g.featuresPerGroup(),
                      product(ArrayRef(g.filter).drop_back()), g.groups},
                     /*parts=*/1, target);
}

} // namespace ingot::cpu
