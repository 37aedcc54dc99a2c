#include "compiler/frontend/common/SizeExpression.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

using namespace ingot;

static Expected<Size> parseWithRanges(StringRef text) {
  return parseSizeExpression(text, [](StringRef name) -> std::optional<Size> {
    if (name == "unknown")
      return std::nullopt;
    return Size(Dimension{name.str(), 1, 100});
  });
}

TEST_CASE("size expressions mean what they do in Python and SymPy") {
  const std::pair<StringRef, int64_t> valuesAtSevenAndThree[] = {
      {"a + b", 10},
      {"2*a - b*b", 5},
      {"a - b - 1", 3},
      {"(a + 1) // 2", 4},
      {"a / 2 * 2", 6},
      {"-a // 2", -4},
      {"a % b + Mod(b, 2)", 2},
      {"-a**2 + 2**3", -41},
      {"min(a, b, 5) * Max(a, 8)", 24},
      {"floor(a/2)", 3},
      {"floor(a/2 + 1/2)", 4},
      {"floor(floor(a/2 - 1/2)/2) + 1", 2},
      {"ceiling(a/b) + ceil(max(a/4, b/2))", 5}};
  for (auto [text, expected] : valuesAtSevenAndThree) {
    CAPTURE(text.str());
    CHECK(llvm::cantFail(parseWithRanges(text)).evaluate({{"a", 7}, {"b", 3}}) == expected);
  }
}

TEST_CASE("a written size reads back as itself") {
  std::mt19937 random(0);
  std::vector<Size> sizes{1, 2, 3, 32};
  for (const char *name : {"h", "data[2]", "input.1[0]", "it's", "two words", "0", "min", ""})
    sizes.emplace_back(Dimension{name, 1, 100});
  for (size_t simple = sizes.size(); sizes.size() < 400;) {
    Size lhs = sizes[random() % sizes.size()], rhs = sizes[random() % simple];
    const Size results[] = {lhs + rhs, rhs - lhs, lhs * rhs, lhs / rhs, minOf(lhs, rhs)};
    Size size = results[random() % std::size(results)];
    if (std::max(size.max(), -size.min()) > 1 << 20)
      continue;
    CAPTURE(size.str());
    CHECK(llvm::cantFail(parseWithRanges(formatSizeExpression(size))) == size);
    sizes.push_back(size);
  }
}

TEST_CASE("a bad size expression says what is wrong") {
  std::string remainders = "a";
  for (int i = 0; i < 40; ++i)
    remainders += " % b" + std::to_string(i);
  const std::pair<std::string, StringRef> problems[] = {
      {"", "a number or a name is missing at the end"},
      {"a b", "an operator is missing before 'b'"},
      {"(a", "')' is missing"},
      {"'a", "a quote is not closed"},
      {"1.5", "an operator is missing"},
      {"unknown + 1", "no dimension 'unknown'"},
      {"sqrt(a)", "no function 'sqrt'"},
      {"a / 0", "a divisor is not positive"},
      {"a ** b", "an exponent"},
      {"a ** 9", "out of range"},
      {"99999999999999999999", "out of range"},
      {"(a + b + c + d + e + f + g + h) ** 5", "too many terms"},
      {remainders, "it "},
      {std::string(1000, '('), "nested too deeply"},
      {std::string(100'000, ' '), "characters"}};
  for (const auto &[text, words] : problems) {
    std::string problem = llvm::toString(parseWithRanges(text).takeError());
    CAPTURE(text.substr(0, 40), problem);
    CHECK(StringRef(problem).contains(words));
  }
}
