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

} // namespace ingot

#endif
