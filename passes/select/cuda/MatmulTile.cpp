#include "passes/select/cuda/MatmulTile.h"

namespace ingot::cuda {

/// About two for each multiprocessor of a data-centre GPU.
constexpr int64_t wantedBlocks = 216;
constexpr MatmulTile largeTile{128, 128, 8, 8, 8}, tallTile{128, 64, 16, 8, 4},
    mediumTile{64, 64, 16, 4, 4}, smallTile{32, 32, 16, 4, 4};

Size MatmulTile::countBlocks(const Sizes &result) const {
  return result.dropBack(2).product() * ceilDiv(result.takeBack(2)[0], rows) *
         ceilDiv(result.back(), columns);
}

MatmulTile MatmulTile::choose(ArrayRef<int64_t> result, DType type) {
  auto area = [&](const MatmulTile &tile) {
    return tile.countBlocks(result).constant() * tile.rows * tile.columns;
  };
  auto suits = [&](const MatmulTile &tile, int64_t fewestBlocks) {
    return tile.countBlocks(result).constant() >= fewestBlocks &&
           3 * area(tile) <= 4 * area(smallTile);
  };
  // Twice the bytes would not fit in registers or shared memory.
  if (type != DType::F64)
    for (const MatmulTile &tile : {largeTile, tallTile})
      if (suits(tile, wantedBlocks))
        return tile;
  return suits(mediumTile, wantedBlocks / 2) ? mediumTile : smallTile;
}

MatmulTile MatmulTile::chooseForQueries(ArrayRef<int64_t> queries) {
  constexpr int64_t fewestRows = 32;
  MatmulTile tile = mediumTile;
  if (queries.back() <= fewestRows ||
      tile.countBlocks(join({queries, 1})).constant() < wantedBlocks / 2)
    tile.rows = fewestRows;
  return tile;
}

MatmulTile MatmulTile::of(Operation *op) {
  ArrayRef<int64_t> tile = attr::tiling.get(op).getTile(), block = attr::tiling.get(op).getBlock();
  return {block[0], block[1], block[2], tile[0], tile[1]};
}

void MatmulTile::attachTo(Operation *op, Schedule schedule) const {
  setTiling(op, schedule, {threadRows, threadColumns}, {rows, columns, step});
}

int64_t chooseSplit(ArrayRef<int64_t> result, int64_t depth) {
  // Fewer parts would not repay the kernel that adds them.
  constexpr int64_t shortestPart = 128, fewestParts = 3;
  int64_t blocks = std::max<int64_t>(mediumTile.countBlocks(result).constant(), 1);
  if (blocks >= wantedBlocks / 2)
    return 1;
  // Parts keep the alignment that lets a thread load four terms at once.
  int64_t units = depth / std::gcd(depth, 4);
  int64_t parts = std::min(ceilDiv(wantedBlocks, blocks), depth / shortestPart);
  while (parts > 1 && units % parts != 0)
    --parts;
  return parts < fewestParts ? 1 : parts;
}

} // namespace ingot::cuda
