#include "compiler/frontend/common/SizeExpression.h"

#include "ops/base/Intricacy.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot {
namespace {

constexpr size_t longestSizeExpression = 1 << 14;
constexpr int deepestSizeExpression = 64;

/// The name at the start of `text`, if one that needs no quotes stands there.
StringRef takePlainName(StringRef text) {
  if (text.empty() || !(llvm::isAlpha(text[0]) || text[0] == '_'))
    return "";
  StringRef rest =
      text.drop_while([](char c) { return llvm::isAlnum(c) || StringRef("_.:").contains(c); });
  if (StringRef after = rest; after.consume_front("["))
    if (after = after.drop_while(llvm::isDigit); after.consume_front("]"))
      rest = after;
  return text.drop_back(rest.size());
}

/// After the first problem, every part reads as some number.
class SizeParser {
public:
  SizeParser(StringRef text, function_ref<std::optional<Size>(StringRef)> lookUp)
      : rest(text), lookUp(lookUp) {}

  Expected<Size> run() {
    if (rest.size() > longestSizeExpression)
      return makeError("it has over {0} characters", longestSizeExpression);
    Size size = parseSum().above;
    if (!rest.ltrim().empty())
      expected("an operator");
    if (!problem.empty())
      return makeError("{0}", problem);
    return size;
  }

private:
  /// `below` is positive, and is 1 unless `isExact`.
  struct Fraction {
    Size above, below = 1;
  };

  Size fail(const Twine &message) {
    if (problem.empty())
      problem = message.str();
    rest = "";
    return 1;
  }

  Size expected(StringRef what) {
    rest = rest.ltrim();
    return fail(what + " is missing " +
                (rest.empty() ? "at the end" : "before '" + rest.take_front(16).str() + "'"));
  }

  bool accept(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  Size bounded(const Size &size) {
    if (isTooIntricate(size))
      return fail("it has too many terms");
    return size.min() < -maxElements || size.max() > maxElements ? fail("it is out of range")
                                                                 : size;
  }

  Size times(const Size &lhs, const Size &rhs) {
    bool isSmall = lhs.terms().size() * rhs.terms().size() <= mostSizeParts;
    return isSmall ? bounded(lhs * rhs) : fail("it has too many terms");
  }

  Fraction multiply(const Fraction &lhs, const Fraction &rhs) {
    return {times(lhs.above, rhs.above), times(lhs.below, rhs.below)};
  }

  Fraction divide(const Fraction &lhs, const Fraction &rhs) {
    if (rhs.above.max() < 1)
      return {fail("a divisor is not positive")};
    return multiply(lhs, {rhs.below, rhs.above});
  }

  Fraction roundDown(const Fraction &x) { return {bounded(x.above / x.below)}; }
  static Fraction negate(const Fraction &x) { return {-x.above, x.below}; }

  /// `function` commutes with a positive factor.
  Fraction combine(const Fraction &lhs, const Fraction &rhs,
                   function_ref<Size(const Size &, const Size &)> function) {
    if (lhs.below == rhs.below)
      return {bounded(function(lhs.above, rhs.above)), lhs.below};
    return {bounded(function(times(lhs.above, rhs.below), times(rhs.above, lhs.below))),
            times(lhs.below, rhs.below)};
  }

  Fraction remainder(const Fraction &lhs, const Fraction &rhs) {
    return combine(lhs, multiply(roundDown(divide(lhs, rhs)), rhs), std::minus<>());
  }

  Fraction parseSum() {
    Fraction total = parseProduct();
    while (true) {
      if (accept("+"))
        total = combine(total, parseProduct(), std::plus<>());
      else if (accept("-"))
        total = combine(total, parseProduct(), std::minus<>());
      else
        return total;
    }
  }

  Fraction parseProduct() {
    Fraction total = parseFactor();
    while (true) {
      if (accept("*"))
        total = multiply(total, parseFactor());
      else if (accept("%"))
        total = remainder(total, parseFactor());
      else if (accept("//") || (!isExact && accept("/")))
        total = roundDown(divide(total, parseFactor()));
      else if (accept("/"))
        total = divide(total, parseFactor());
      else
        return total;
    }
  }

  Fraction parseFactor() {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    if (depth > deepestSizeExpression)
      return {fail("it is nested too deeply")};
    if (accept("-"))
      return negate(parseFactor());
    Fraction base = parsePrimary(), power{1};
    if (!accept("**"))
      return base;
    Fraction exponent = parseFactor();
    int64_t count = exponent.above.fixed().value_or(-1);
    if (exponent.below != 1 || count < 0 || count > llvm::Log2_64(maxElements))
      return {fail("an exponent is not a small number")};
    while (count-- > 0)
      power = multiply(power, base);
    return power;
  }

  Fraction parsePrimary() {
    if (accept("("))
      return close(parseSum());
    if (accept("'"))
      return {resolve(parseQuotedName())};
    if (int64_t number = 0; !rest.empty() && llvm::isDigit(rest[0]))
      return {rest.consumeInteger(10, number) ? fail("it is out of range") : bounded(number)};
    StringRef name = takePlainName(rest);
    if (name.empty())
      return {expected("a number or a name")};
    rest = rest.drop_front(name.size());
    return accept("(") ? close(parseCall(name.lower())) : Fraction{resolve(name)};
  }

  Fraction close(Fraction inside) { return accept(")") ? inside : Fraction{expected("')'")}; }

  Fraction parseCall(StringRef function) {
    if (function == "floor" || function == "ceil" || function == "ceiling") {
      llvm::SaveAndRestore exactly(isExact, true);
      return function == "floor" ? roundDown(parseSum()) : negate(roundDown(negate(parseSum())));
    }
    if (function != "min" && function != "max" && function != "mod")
      return {fail("there is no function '" + function + "'")};
    Fraction total = parseSum();
    if (function == "mod")
      return accept(",") ? remainder(total, parseSum()) : Fraction{expected("','")};
    while (accept(","))
      total = combine(total, parseSum(), function == "min" ? &minOf : &maxOf);
    return total;
  }

  std::string parseQuotedName() {
    std::string name;
    for (size_t end = 0; (end = rest.find('\'')) != StringRef::npos; name += '\'') {
      name += rest.take_front(end);
      rest = rest.drop_front(end + 1);
      if (!rest.consume_front("'"))
        return name;
    }
    fail("a quote is not closed");
    return name;
  }

  Size resolve(StringRef name) {
    std::optional<Size> size = problem.empty() ? lookUp(name) : 1;
    return size ? *size : fail("there is no dimension '" + name + "'");
  }

  StringRef rest;
  function_ref<std::optional<Size>(StringRef)> lookUp;
  std::string problem;
  int depth = 0;
  bool isExact = false;
};

} // namespace

Expected<Size> parseSizeExpression(StringRef text,
                                   function_ref<std::optional<Size>(StringRef name)> lookUp) {
  return SizeParser(text, lookUp).run();
}

std::string formatSizeExpression(const Size &size) {
  auto quoted = [](Dimension dimension) {
    if (StringRef name = dimension.name; name.empty() || takePlainName(name) != name)
      dimension.name = "'" + llvm::join(llvm::split(name, '\''), "''") + "'";
    return Size(dimension);
  };
  return size.substitute(quoted).str();
}

} // namespace ingot
