#ifndef INGOT_COMPILER_HOST_CHECK_H
#define INGOT_COMPILER_HOST_CHECK_H

#include "compiler/host/Load.h"

namespace ingot {

struct CheckOptions {
  /// As a share of an output's largest value; 0 for one that suits the graph's types.
  double tolerance = 0;
  /// A smaller largest value counts as this.
  double leastScale = 0;
};

/// Compares the artifact of a prepared job with the reference interpreter, and writes each output's
/// error to `report`. If they differ, the error names the first node that does.
Error check(Job &job, const RunOptions &running, const CheckOptions &options,
            llvm::raw_ostream &report);

} // namespace ingot

#endif
