#include "ops/base/Index.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace ingot;

static int64_t evaluate(const Index &index, ArrayRef<int64_t> variables) {
  int64_t total = index.constant();
  for (const auto &[atom, factor] : index.terms()) {
    if (atom->isVariable()) {
      total += factor * variables[atom->id];
      continue;
    }
    int64_t numerator = evaluate(atom->operands[0], variables);
    REQUIRE(numerator >= 0); // Generated code divides without a sign.
    total += factor * (numerator / atom->divisor);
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
      REQUIRE((index.min() <= expected && expected <= index.max()));
      std::optional<Index> fixed = index.fix(id, values[id]);
      REQUIRE((fixed && !fixed->dependsOn(id) && evaluate(*fixed, values) == expected));
    }
  }
}
