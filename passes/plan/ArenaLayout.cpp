#include "passes/plan/ArenaLayout.h"

#include "ops/base/Support.h"

namespace ingot {
namespace {

using Order = std::vector<size_t>;

class Packer {
public:
  explicit Packer(ArrayRef<ArenaBlock> unaligned) : blocks(unaligned), conflicts(blocks.size()) {
    for (ArenaBlock &block : blocks)
      block.bytes = roundUp(block.bytes, arenaAlignment);
    Order live;
    for (size_t i : sortedBy([](const ArenaBlock &block) { return block.first; })) {
      llvm::erase_if(live, [&](size_t other) { return blocks[other].last < blocks[i].first; });
      int64_t liveBytes = blocks[i].bytes;
      for (size_t other : live) {
        conflicts[i].push_back(other);
        conflicts[other].push_back(i);
        liveBytes += blocks[other].bytes;
      }
      workPerTry += live.size() + 1;
      live.push_back(i);
      peak = std::max(peak, liveBytes);
    }
  }

  ArenaLayout withoutReuse() const {
    ArenaLayout layout{.peakLiveBytes = peak};
    for (const ArenaBlock &block : blocks)
      layout.offsets.push_back(std::exchange(layout.bytes, layout.bytes + block.bytes));
    return layout;
  }

  /// No one order suits all graphs, so try a few, and in each let the blocks that ended up above
  /// the bound go earlier, until the bound is met or the work is spent.
  ArenaLayout search() const {
    constexpr size_t workLimit = 4'000'000, maxTries = 100;
    size_t tries = std::clamp<size_t>(workLimit / (workPerTry + 1), 1, maxTries);
    auto length = [](const ArenaBlock &block) {
      return static_cast<double>(block.last - block.first + 1);
    };
    ArenaLayout best = withoutReuse();
    for (Order order : {
             sortedBy([](const ArenaBlock &block) { return -block.bytes; }),
             sortedBy([&](const ArenaBlock &block) { return -length(block); }),
             sortedBy([&](const ArenaBlock &block) {
               return -static_cast<double>(block.bytes) * length(block);
             }),
         }) {
      for (size_t i = 0; i < tries && best.bytes > peak; ++i) {
        ArenaLayout layout = pack(order);
        std::stable_partition(order.begin(), order.end(), [&](size_t block) {
          return layout.offsets[block] + blocks[block].bytes > peak;
        });
        if (layout.bytes < best.bytes)
          best = std::move(layout);
      }
    }
    return best;
  }

private:
  template <typename Key>
  Order sortedBy(Key key) const {
    Order order(blocks.size());
    std::iota(order.begin(), order.end(), 0);
    llvm::stable_sort(order, [&](size_t a, size_t b) { return key(blocks[a]) < key(blocks[b]); });
    return order;
  }

  /// Puts each block in turn at the lowest offset that is free for its whole life.
  ArenaLayout pack(const Order &order) const {
    ArenaLayout layout{std::vector<int64_t>(blocks.size(), -1), 0, peak};
    std::vector<std::pair<int64_t, int64_t>> taken;
    for (size_t i : order) {
      taken.clear();
      for (size_t other : conflicts[i])
        if (int64_t start = layout.offsets[other]; start >= 0)
          taken.emplace_back(start, start + blocks[other].bytes);
      llvm::sort(taken);
      int64_t offset = 0;
      for (auto [start, end] : taken) {
        if (offset + blocks[i].bytes <= start)
          break;
        offset = std::max(offset, end);
      }
      layout.offsets[i] = offset;
      layout.bytes = std::max(layout.bytes, offset + blocks[i].bytes);
    }
    return layout;
  }

  std::vector<ArenaBlock> blocks;
  std::vector<Order> conflicts;
  int64_t peak = 0;
  size_t workPerTry = 0;
};

} // namespace

ArenaLayout layOutArena(ArrayRef<ArenaBlock> blocks, bool reuse) {
  Packer packer(blocks);
  return reuse ? packer.search() : packer.withoutReuse();
}

} // namespace ingot
