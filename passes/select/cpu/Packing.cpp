#include "passes/select/cpu/Packing.h"

#include "ops/compose/ConvViews.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Questions.h"
#include "passes/select/cpu/TiledProducts.h"
#include "passes/select/cpu/Winograd.h"
#include "passes/select/cpu/WordProducts.h"

namespace ingot::cpu {

PackingAttr packWhole(const Product &product, CpuAttr target) {
  return PackingAttr::get(target.getContext(), choosePanelWidth(product, target), /*parts=*/1,
                          /*winograd=*/{}, /*in_words=*/false);
}

namespace {

constexpr int64_t longSum = 2048;

PackingChoice packInParts(Product product, int64_t parts, CpuAttr target, Location loc) {
  // Partial sums of a narrow type would each be rounded.
  parts = byteSizeOf(product.type) < 4 ? 1 : parts;
  product.batches *= parts;
  product.depth /= parts;
  int64_t width = decideWidth(product, target, loc);
  return {PackingAttr::get(target.getContext(), width, parts, /*winograd=*/{},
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
  return packInParts(sizes, isLong ? std::gcd(depth, depth / partLength) : 1, target, op.getLoc());
}

/// Into how many parts to cut the sum of each window. With few windows and a long sum, two panels
/// and the windows would overflow the cache, and the partial sums are small.
int64_t chooseConvParts(const ConvGeometry &g, const Product &sizes) {
  constexpr int64_t fewestWindows = 16, mostWindows = 64, partLength = 1024, mostRows = 7;
  int64_t windows = sizes.rows.typical(), depth = sizes.depth.constant();
  if (windows < fewestWindows || windows > mostWindows || depth < longSum)
    return 1;
  if (product(g.taps()) <= 1)
    return std::gcd(depth, depth / partLength);
  // A part of whole rows of taps finds its pixels with no division.
  int64_t rows = g.taps()[0];
  return rows <= mostRows ? rows : std::gcd(rows, depth / partLength);
}

/// The few that are estimated to be fastest, and the direct one.
ConvAlgorithm decideAlgorithm(const ConvGeometry &g, bool isFixed, CpuAttr target, Location loc) {
  constexpr size_t mostTried = 4;
  std::vector<ConvAlgorithm> all = ConvAlgorithm::rank(g, isFixed, target);
  llvm::erase_if(all, [&, number = 0U](const ConvAlgorithm &each) mutable {
    return ++number > mostTried && !each.isDirect();
  });
  return decide(loc, Topic::Algorithm,
                llvm::formatv("algorithm of {0} by {1} to {2}, strides {3}, dilations {4}",
                              formatShape(g.image.typical()), formatShape(g.filter),
                              formatShape(g.features.typical()), formatShape(g.strides),
                              formatShape(g.dilations)),
                all, std::mem_fn(&ConvAlgorithm::str));
}

PackingChoice packConv(const ConvGeometry &g, DType type, bool isFixed, bool allowsWinograd,
                       CpuAttr target, Location loc) {
  if (g.isDepthwise() || spansGroups(g, type, target))
    return {};
  Product sizes{type, g.windowCount(), product(ArrayRef(g.filter).drop_back()),
                g.featuresPerGroup(), g.groups};
  std::optional<WinogradAxes> axes = allowsWinograd && type == DType::F32
                                         ? decideAlgorithm(g, isFixed, target, loc).axes
                                         : std::nullopt;
  if (!axes)
    return packInParts(sizes, chooseConvParts(g, sizes), target, loc);
  PackingAttr packing = chooseWinogradPacking(g, *axes, target, loc);
  int64_t elements = g.channelCount() * roundUp(g.featuresPerGroup(), packing.getWidth());
  for (const WinogradAxis &axis : *axes)
    elements *= axis.side * axis.parts();
  return {packing, elements, sizes.rows.typical()};
}

} // namespace

PackingChoice choosePacking(Operation *contraction, bool isFixed, bool allowsWinograd) {
  CpuAttr target = getCpu(contraction);
  Location loc = contraction->getLoc();
  DType type = dtypeOf(contraction->getResult(0));
  if (std::optional<Product> words = findProductInWords(contraction, isFixed, allowsWinograd))
    return packInParts(*words, /*parts=*/1, target, loc);
  if (!isFloat(type))
    return {};
  if (auto op = dyn_cast<MatmulOp>(contraction))
    return packMatmul(op, isFixed, target);
  // Transformed weights stay in float32. Whoever asks for narrow ones would not pay that for less
  // than the gain of a plain, square filter.
  auto pack = [&](const ConvGeometry &g) {
    bool isPlain = g.spatialRank() == 2 && g.taps()[0] == g.taps()[1] && g.groups == 1 &&
                   g.strides == Integers{1, 1} && g.dilations == g.strides;
    return packConv(g, type, isFixed,
                    allowsWinograd &&
                        (isPlain || !attr::weightType.get(contraction->getParentOp())),
                    target, loc);
  };
  if (auto op = dyn_cast<ConvOp>(contraction))
    return pack(op.getGeometry());
  auto op = dyn_cast<ConvTransposeOp>(contraction);
  if (!op || op.getGeometry().isDepthwise())
    return {};
  ConvGeometry g = op.getGeometry();
  if (std::optional<ConvGeometry> forward = asForwardConv(g))
    return pack(*forward);
  return packInParts({type, g.windowCount(), g.featuresPerGroup(),
                      product(ArrayRef(g.filter).drop_back()), g.groups},
                     /*parts=*/1, target, loc);
}

} // namespace ingot::cpu
