#include "passes/adapt/StatePattern.h"

namespace ingot {

static llvm::Regex compileStars(StringRef pattern) {
  auto parts = llvm::map_to_vector(llvm::split(pattern, '*'), llvm::Regex::escape);
  return {"^" + llvm::join(parts, "(.*)") + "$"};
}

StatePattern::StatePattern(StringRef text)
    : output(text.rsplit('=').first), input(text.rsplit('=').second), outputs(compileStars(output)),
      inputs(compileStars(input)) {}

std::optional<std::string> StatePattern::findInputFor(StringRef name) const {
  SmallVector<StringRef> matches;
  if (!outputs.match(name, &matches))
    return std::nullopt;
  std::string found;
  size_t stars = 0;
  for (char c : input)
    found += c == '*' ? matches[++stars] : StringRef(&c, 1);
  return found;
}

} // namespace ingot
