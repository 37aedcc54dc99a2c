// The bounds that `--limit` gives to sizes and loops which the data decides.

#ifndef INGOT_COMPILER_FRONTEND_EAGER_LIMITS_H
#define INGOT_COMPILER_FRONTEND_EAGER_LIMITS_H

#include "compiler/frontend/common/Import.h"

#include <set>

namespace ingot {

class Limits {
public:
  explicit Limits(const ImportOptions &options) : given(options.limits) {}

  /// The bound for `what` of the node at `loc`. `ofGraph` is the one that the graph gives, if any.
  /// If one is lacking, the import goes on with a guess, so that one message can name them all.
  int64_t find(Location loc, std::optional<int64_t> ofGraph, const Twine &what);
  /// The one that is given for the node at `loc`, or for all, or else `usual`.
  int64_t findOr(Location loc, int64_t usual);
  /// Fails if any was lacking.
  LogicalResult report(MLIRContext *context) const;

  /// By node, what it needs a limit for.
  std::map<std::string, std::string> lacking;

private:
  const std::map<std::string, int64_t> &given;
  std::set<std::string> asked{""};
};

} // namespace ingot

#endif
