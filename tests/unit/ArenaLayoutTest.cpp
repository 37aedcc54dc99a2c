#include "passes/plan/ArenaLayout.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace ingot;

TEST_CASE("a chain needs room for two neighbours") {
  std::vector<ArenaBlock> chain{{256, 0, 1}, {128, 1, 2}, {200, 2, 3}};
  ArenaLayout layout = layOutArena(chain, /*reuse=*/true);
  CHECK(layout.offsets == std::vector<int64_t>{0, 256, 0});
  CHECK(layout.bytes == 384);
  CHECK(layout.peakLiveBytes == 384);
  CHECK(layOutArena(chain, /*reuse=*/false).offsets == std::vector<int64_t>{0, 256, 384});
}

TEST_CASE("the search closes a gap that largest-first leaves") {
  // Largest first puts the two ends at 0 and stacks the middle two on them: 448 bytes.
  std::vector<ArenaBlock> chain{{192, 0, 1}, {128, 1, 2}, {128, 2, 3}, {192, 3, 4}};
  CHECK(layOutArena(chain, /*reuse=*/true).bytes == 320);
}

TEST_CASE("blocks that are live together never overlap") {
  std::mt19937 generator(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<ArenaBlock> blocks;
    for (size_t step = 0; step < 60; ++step)
      blocks.push_back({static_cast<int64_t>(generator() % 5000), step, step + generator() % 9});
    ArenaLayout layout = layOutArena(blocks, /*reuse=*/true);
    REQUIRE(layout.bytes >= layout.peakLiveBytes);
    for (size_t i = 0; i < blocks.size(); ++i) {
      int64_t begin = layout.offsets[i], end = begin + blocks[i].bytes;
      REQUIRE((begin % arenaAlignment == 0 && end <= layout.bytes));
      for (size_t j = i + 1; j < blocks.size() && blocks[j].first <= blocks[i].last; ++j)
        REQUIRE(std::max(begin, layout.offsets[j]) >=
                std::min(end, layout.offsets[j] + blocks[j].bytes));
    }
  }
}
