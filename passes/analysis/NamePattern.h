#ifndef INGOT_PASSES_ANALYSIS_NAMEPATTERN_H
#define INGOT_PASSES_ANALYSIS_NAMEPATTERN_H

#include "ops/base/Support.h"

#include "llvm/Support/GlobPattern.h"

namespace ingot {

/// Whether `pattern` is `name` itself, or matches it as a shell's wildcards would.
inline bool matchesName(StringRef pattern, StringRef name) {
  auto glob = llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
  return pattern == name || (glob && glob->match(name));
}

/// The error for a pattern after `flag` that matches none of `weights`.
inline std::string describeNoMatch(StringRef flag, StringRef pattern, ArrayRef<StringRef> weights) {
  constexpr size_t mostListed = 1000;
  std::string text = (flag + " '" + pattern + "' matches no weight; ").str();
  if (weights.empty())
    return text + "the graph has none";
  return text + "the weights are " + llvm::join(weights.take_front(mostListed), ", ") +
         (weights.size() > mostListed ? ", ..." : "");
}

} // namespace ingot

#endif
