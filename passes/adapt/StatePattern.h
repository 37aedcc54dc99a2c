#ifndef INGOT_PASSES_ADAPT_STATEPATTERN_H
#define INGOT_PASSES_ADAPT_STATEPATTERN_H

#include "ops/base/Support.h"

#include "llvm/Support/Regex.h"

namespace ingot {

/// `OUTPUT=INPUT`, in which each `*` of the input stands for what that of the output matches.
class StatePattern {
public:
  explicit StatePattern(StringRef text);

  bool isValid() const {
    return !output.empty() && output.count('*') == input.count('*') && !input.empty();
  }
  bool matchesInput(StringRef name) const { return inputs.match(name); }
  /// None unless the pattern matches the output `name`.
  std::optional<std::string> findInputFor(StringRef name) const;

private:
  StringRef output, input;
  llvm::Regex outputs, inputs;
};

} // namespace ingot

#endif
