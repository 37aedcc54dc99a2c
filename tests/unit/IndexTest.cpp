#include "ops/base/Index.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace ingot;

static int64_t evaluate(const Index &index, ArrayRef<int64_t> variables,
                        const DimensionValues &dimensions = {}) {
  int64_t total = index.constant().evaluate(dimensions);
  for (const auto &[atom, factor] : index.terms()) {
    if (atom->isVariable()) {
      total += factor.evaluate(dimensions) * variables[atom->id];
      continue;
    }
    int64_t numerator = evaluate(atom->operands[0], variables, dimensions);
    REQUIRE(numerator >= 0); // Generated code divides without a sign.
    total += factor.evaluate(dimensions) * (numerator / atom->divisor.evaluate(dimensions));
  }
  return total;
}

TEST_CASE("splitting a position and joining it again cancels") {
  Index position = Index::variable(0, 105);
  CHECK(linearize(delinearize(position, {3, 5, 7}), {3, 5, 7}) == position);
}

TEST_CASE("a division that ranges decide leaves no quotient") {
  Index row = Index::variable(0, 9), lane = Index::variable(1, 16);
  CHECK((row * 16 + lane) / 16 == row);
  CHECK((row * 16 + lane) % 16 == lane);
  CHECK_FALSE(((row * 16 + lane) / 32).dependsOn(1));
  CHECK(((row * 16 + lane) / 10).strideOf(1) == std::nullopt);
}

TEST_CASE("a reshape keeps an out-of-range index on an axis that it leaves alone") {
  Index padded = Index::variable(0, 6) - 1, joined = Index::variable(1, 6);
  CHECK(reshapeIndex({padded, joined}, {4, 6}, {4, 2, 3})[0] == padded);
}

TEST_CASE("simplification keeps the value and the range of random expressions") {
  std::mt19937 generator(1);
  auto pick = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(generator);
  };
  for (int trial = 0; trial < 2000; ++trial) {
    Shape extents{pick(1, 9), pick(1, 9), pick(1, 17)}, values;
    for (int64_t extent : extents)
      values.push_back(pick(0, extent - 1));
    Index index;
    int64_t expected = 0;
    for (int step = 0; step < 5; ++step) {
      int64_t id = pick(0, 2), factor = pick(-8, 16), offset = pick(-5, 5), divisor = pick(1, 16);
      index = index + Index::variable(id, extents[id]) * factor + offset;
      expected += values[id] * factor + offset;
      int64_t quotient = llvm::divideFloorSigned(expected, divisor);
      bool divides = pick(0, 1) == 1;
      index = divides ? index / divisor : index % divisor;
      expected = divides ? quotient : expected - quotient * divisor;
      REQUIRE(evaluate(index, values) == expected);
      REQUIRE((isAtMost(index.min(), expected) && isAtMost(expected, index.max())));
      std::optional<Index> fixed = index.fix(id, values[id]);
      REQUIRE((fixed && !fixed->dependsOn(id) && evaluate(*fixed, values) == expected));
    }
  }
}

TEST_CASE("views of sizes that vary cancel as those of numbers do") {
  Size batch(Dimension{"batch", 0, 8}), height(Dimension{"height", 1, 99});
  Sizes shape{batch, (height + 1) / 2, height + 2, 16};
  Indices at;
  for (auto [axis, size] : llvm::enumerate(shape))
    at.push_back(Index::variable(axis, size));
  CHECK(delinearize(linearize(at, shape), shape) == at);
  Index position = Index::variable(0, shape.product());
  CHECK(linearize(delinearize(position, shape), shape) == position);
  CHECK(delinearize(position, shape)[0].max() == batch - 1);
}

TEST_CASE("simplification keeps the value and the range of random expressions of dimensions") {
  std::mt19937 generator(2);
  auto pick = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(generator);
  };
  for (int trial = 0; trial < 1500; ++trial) {
    DimensionValues dimensions;
    auto dimension = [&](const char *name) {
      Dimension range{name, pick(0, 3), pick(4, 20)};
      dimensions[name] = std::array{range.min, range.max, pick(range.min, range.max)}[pick(0, 2)];
      return Size(range);
    };
    Size m = dimension("m"), n = dimension("n");
    Sizes choices{m, n, m * n, 4 * m, n + 2, (m + 1) / 2, n - 2, m - n, minOf(n, 5), 3, 8};
    auto choose = [&](int64_t least) {
      for (;;)
        if (Size size = choices[pick(0, std::ssize(choices) - 1)];
            size.evaluate(dimensions) >= least)
          return size;
    };
    Sizes extents{choose(1), choose(1), choose(1)};
    Shape values;
    for (int64_t extent : extents.evaluate(dimensions))
      values.push_back(std::array<int64_t, 3>{0, extent - 1, pick(0, extent - 1)}[pick(0, 2)]);

    Index index;
    int64_t expected = 0;
    for (int step = 0; step < 3; ++step) {
      int64_t id = pick(0, 2);
      Size factor = choose(-99), offset = choose(-99) * pick(-1, 1), divisor = choose(1);
      index = index + Index::variable(id, extents[id]) * factor + offset;
      expected += values[id] * factor.evaluate(dimensions) + offset.evaluate(dimensions);
      int64_t quotient = llvm::divideFloorSigned(expected, divisor.evaluate(dimensions));
      bool divides = pick(0, 1) == 1;
      index = divides ? index / divisor : index % divisor;
      expected = divides ? quotient : expected - quotient * divisor.evaluate(dimensions);
      REQUIRE(evaluate(index, values, dimensions) == expected);
      REQUIRE(index.min().evaluate(dimensions) <= expected);
      REQUIRE(index.max().evaluate(dimensions) >= expected);
    }
  }
}
