#include "ops/dialect/Sizes.h"

#include "mlir/AsmParser/AsmParser.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace ingot;

static Size ranged(const char *name, int64_t least, int64_t most) {
  return Size(Dimension{name, least, most});
}

TEST_CASE("two spellings of one size are equal") {
  Size h = ranged("h", 1, 1024), w = ranged("w", 1, 1024);
  CHECK(((h - 1) / 2 + 1 - 1) / 2 + 1 == (h + 3) / 4);
  CHECK(-(-h / 32) == ceilDiv(h, 32));
  CHECK((h + 2) * (w + 2) * 6 / (3 * w + 6) == 2 * h + 4);
  CHECK(h / 32 * 32 / 16 == 2 * (h / 32));
  CHECK(minOf(h, 2000) == h);
  CHECK(minOf(h, w) == minOf(w, h));
  CHECK(ranged("one", 5, 5) == 5);
}

TEST_CASE("bounds see through quotients and minima") {
  Size h = ranged("h", 3, 1024), w = ranged("w", 3, 100);
  CHECK(((h - 2) * (w - 2)).max() == 1022 * 98);
  CHECK((h % 7).max() == 6);
  CHECK((h % w).min() == 0);
  CHECK(isAtMost(2 * (h / 32), h / 16));
  CHECK(isAtMost(minOf(h, 512), h));
  CHECK_FALSE(isAtMost(h, w));
  CHECK_FALSE(mayEqual(h, h + 1));
}

TEST_CASE("a size that could overflow has no bound") {
  Size large = ranged("n", 1, maxElements);
  CHECK((large * large).max() == INT64_MAX);
  CHECK((large * large / 3 - large).max() > maxElements);
  CHECK_FALSE(isAtMost(large * large, large * 1000));
}

TEST_CASE("a size reads as users would write it") {
  Size h = ranged("h", 1, 64), w = ranged("w", 1, 64);
  CHECK((2 * ((h + 1) / 2) - 1).str() == "2 * ((h + 1) / 2) - 1");
  CHECK(Sizes{h * w, minOf(h, 5), 3}.str() == "(h * w, min(h, 5), 3)");
}

TEST_CASE("random sizes keep their values, stay in their bounds and read back from text") {
  MLIRContext context;
  context.loadDialect<IngotDialect>();
  std::mt19937 generator(1);
  auto pick = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(generator);
  };
  for (int trial = 0; trial < 2000; ++trial) {
    DimensionValues values;
    std::vector<std::pair<Size, int64_t>> pool;
    for (const char *name : {"a", "b\""}) {
      Dimension range{name, pick(0, 4), pick(5, 40)};
      values[name] = std::array{range.min, range.max, pick(range.min, range.max)}[pick(0, 2)];
      pool.emplace_back(Size(range), values[name]);
    }
    for (int step = 0; step < 6; ++step) {
      int64_t number = pick(-4, 9);
      auto [x, i] = pool[pick(std::ssize(pool) / 2 - 1, std::ssize(pool) - 1)];
      auto [y, j] =
          pick(0, 1) ? pool[pick(0, std::ssize(pool) - 1)] : std::pair(Size(number), number);
      REQUIRE((!isAtMost(x, y) || i <= j));
      int64_t quotient = llvm::divideFloorSigned(i, std::max<int64_t>(j, 1));
      std::pair<Size, int64_t> results[] = {{x + y, i + j},
                                            {x - y, i - j},
                                            {x * y, i * j},
                                            {minOf(x, y), std::min(i, j)},
                                            {maxOf(x, y), std::max(i, j)},
                                            {x / y, quotient},
                                            {x % y, i - quotient * j}};
      auto [size, value] = pool.emplace_back(results[pick(0, j > 0 ? 6 : 4)]);
      INFO(size.str());
      REQUIRE(size.evaluate(values) == value);
      REQUIRE((size.min() <= value && value <= size.max()));
    }
    Attribute written = SizesAttr::get(&context, pool.back().first);
    std::string text;
    llvm::raw_string_ostream(text) << written;
    INFO(text);
    REQUIRE(mlir::parseAttribute(text, &context) == written);
  }
}
