#include "passes/select/cpu/RegisterTile.h"

#include "ops/dialect/Questions.h"

namespace ingot::cpu {

Product Product::of(Value lhs, const Size &columns) {
  Sizes shape = sizesOf(lhs);
  return {dtypeOf(lhs), shape[shape.size() - 2], shape.back(), columns,
          shape.dropBack(2).product()};
}

std::string Product::str() const {
  return llvm::formatv("{0} {1}x{2}x{3}x{4}", nameOf(type), batches.typical(), rows.typical(),
                       depth.typical(), columns.typical());
}

/// One step of one tile, on a core that does two multiply-adds and two loads in a cycle.
static double stepCycles(int64_t rows, int64_t vectors, CpuAttr target) {
  if (rows == 0 || vectors == 0)
    return 0;
  // A panel streams from the second-level cache; the small term prefers tiles that load less,
  // and above all less of it.
  constexpr double latency = 4.3, loadPenalty = 0.02;
  double cyclesPerPanelVector = target.getVectorBytes() == 64 ? 2.25 : 2;
  auto products = static_cast<double>(rows * vectors), loads = static_cast<double>(rows + vectors);
  return std::max({products / 2, loads / 2, latency,
                   cyclesPerPanelVector * static_cast<double>(vectors)}) +
         loadPenalty * (loads + 2 * static_cast<double>(vectors));
}

/// The time for `all` items in parts of `size`, given that for one part.
static double sumOverParts(const Size &all, int64_t size, function_ref<double(int64_t)> cyclesOf) {
  if (!all.isFixed())
    return static_cast<double>(std::max<int64_t>(all.typical(), 1)) / static_cast<double>(size) *
           cyclesOf(size);
  int64_t wholeParts = all.constant() / size;
  return static_cast<double>(wholeParts) * cyclesOf(size) + cyclesOf(all.constant() % size);
}

double RegisterTile::cycles(const Size &allRows, const Size &allColumns, DType type,
                            CpuAttr target) const {
  return sumOverParts(allColumns, columns, [&](int64_t width) {
    int64_t vectors = ceilDiv(width, target.getLanes(type));
    return sumOverParts(allRows, rows,
                        [&](int64_t height) { return stepCycles(height, vectors, target); });
  });
}

RegisterTile RegisterTile::widest(int64_t height, const Size &columns, DType type, CpuAttr target) {
  constexpr int64_t mostVectors = 8;
  int64_t lanes = target.getLanes(type),
          registers = target.getVectorRegisters() - 1 - !target.getHasFma();
  // A panel's vectors need registers only if several rows use them.
  return {height, lanes * std::min({mostVectors, ceilDiv(columns.max(), lanes),
                                    registers / (height + (height > 1))})};
}

std::vector<RegisterTile> RegisterTile::rank(const Product &product, CpuAttr target,
                                             function_ref<bool(int64_t)> suits) {
  auto [type, rows, depth, columns, batches, spare] = product;
  int64_t lanes = target.getLanes(type);
  SmallVector<std::pair<double, RegisterTile>, 64> all;
  for (int64_t width = lanes; width <= widest(1, columns, type, target).columns; width += lanes) {
    if (suits && !suits(width))
      continue;
    // Strassen's algorithm needs the panels in pairs.
    constexpr double unpairedPenalty = 1.02;
    bool isUnpaired = isFloat(type) && rows.isFixed() && rows.max() > 4 * mostRows &&
                      columns.max() % (4 * lanes) == 0 && columns.max() % (2 * width) != 0;
    for (int64_t height = 1; height <= std::min(mostRows, rows.max()); ++height) {
      RegisterTile tile{height, width};
      // A panel that several tiles read must stay in the core's own cache.
      bool overflows = width > 2 * lanes && height < rows.max() &&
                       4 * depth.typical() * width * byteSizeOf(type) > 3 * target.getCacheBytes();
      overflows |=
          spare > 0 && (height + 1) * (width / lanes) + 1 + spare > target.getVectorRegisters();
      if (all.empty() || (!overflows && width <= widest(height, columns, type, target).columns))
        all.emplace_back(
            tile.cycles(rows, columns, type, target) * (isUnpaired ? unpairedPenalty : 1), tile);
    }
  }
  if (all.empty())
    return {{1, lanes}};
  llvm::stable_sort(all, llvm::less_first());
  auto tiles = llvm::make_second_range(all);
  return {tiles.begin(), tiles.end()};
}

int64_t decideWidth(const Product &product, CpuAttr target, Location loc,
                    function_ref<bool(int64_t)> suits) {
  constexpr size_t mostWidths = 3;
  std::vector<RegisterTile> tiles = RegisterTile::rank(product, target, suits);
  llvm::SmallSetVector<int64_t, mostWidths> widths;
  if (!suits)
    widths.insert(choosePanelWidth(product, target));
  for (const RegisterTile &tile : tiles)
    if (widths.size() < mostWidths)
      widths.insert(tile.columns);
  return decideCount(loc, Topic::Panel, "panel of " + product.str(), widths.getArrayRef(),
                     maxElements);
}

int64_t choosePanelWidth(const Product &product, CpuAttr target) {
  auto [type, rows, depth, columns, batches, spare] = product;
  RegisterTile tile = RegisterTile::choose(product, target);
  // A single tile of rows is as fast as its weights arrive, and a core fetches several streams
  // faster than one. So each of its registers gets a panel of its own.
  bool isStreamed =
      rows.max() <= tile.rows &&
      (batches * depth * columns).typical() * byteSizeOf(type) > target.getCacheBytes();
  return isStreamed ? std::min(tile.columns, cacheLineBytes / byteSizeOf(type)) : tile.columns;
}

RegisterTile RegisterTile::chooseForPanels(const Product &product, int64_t width, CpuAttr target,
                                           Location loc) {
  // Panels that were cut for another reader need a tile that lines up with them.
  bool areOwn = width == choosePanelWidth(product, target);
  std::vector<RegisterTile> tiles = rank(product, target, [&](int64_t columns) {
    return areOwn || columns % width == 0 || width % columns == 0;
  });
  constexpr size_t mostTiles = 3;
  return decide(loc, Topic::Tile, "tile of " + product.str() + " in panels of " + Twine(width),
                ArrayRef(tiles).take_front(mostTiles), [](RegisterTile tile) {
                  return llvm::formatv("{0}x{1}", tile.rows, tile.columns).str();
                });
}

RegisterTile RegisterTile::of(Operation *op) {
  ArrayRef<int64_t> sizes = attr::tiling.get(op).getTile();
  return {sizes[0], sizes[1]};
}

/// The size of each of about `parts` parts of `count` items.
static int64_t sizeOfParts(int64_t count, int64_t parts) {
  return ceilDiv(count, std::clamp<int64_t>(parts, 1, count));
}

/// A tile's rows stay in the first-level cache while the panels go by, the block's panels in the
/// core's own cache while its rows do, and those rows in the shared cache while the blocks do.
void setMatmulTiling(Operation *op, const Product &product, RegisterTile tile, CpuAttr target) {
  auto usual = [](const Size &size) { return std::max<int64_t>(size.typical(), 1); };
  int64_t rows = usual(product.rows), depth = usual(product.depth),
          columns = usual(product.columns), batches = usual(product.batches);
  int64_t cache = target.getCacheBytes(), bytes = byteSizeOf(product.type);
  int64_t rowTiles = ceilDiv(rows, tile.rows), panels = ceilDiv(columns, tile.columns);

  // The next block's panels arrive meanwhile. Few of them suit rows that stay in the cache as well.
  constexpr int64_t fewestUnits = 32;
  int64_t share = rows * depth * bytes <= cache ? 8 : 3;
  int64_t fittingPanels = std::max<int64_t>(cache / share / (depth * tile.columns * bytes), 1);
  int64_t blockPanels = sizeOfParts(
      panels, std::max(ceilDiv(panels, fittingPanels), ceilDiv(fewestUnits, batches * rowTiles)));
  blockPanels = decideCount(
      op->getLoc(), Topic::Block,
      llvm::formatv("panels of {0} in tiles of {1}x{2}", product.str(), tile.rows, tile.columns),
      {blockPanels, blockPanels * 2, blockPanels / 2, blockPanels * 4}, panels);

  // Fewer rows than this would not repay fetching the panels again.
  constexpr int64_t fewestTiles = 32;
  int64_t fittingTiles = std::max(4 * cache / (tile.rows * (depth + columns) * bytes), fewestTiles);
  int64_t blockTiles = sizeOfParts(rowTiles, blockPanels == panels ? 1 : rowTiles / fittingTiles);
  // Each run evens out its own blocks.
  if (!product.rows.isFixed())
    blockTiles = blockPanels == panels ? ceilDiv(product.rows.max(), tile.rows) : fittingTiles;
  setTiling(op, Schedule::Matmul, {tile.rows, tile.columns},
            {blockTiles * tile.rows, blockPanels * tile.columns});
}

} // namespace ingot::cpu
