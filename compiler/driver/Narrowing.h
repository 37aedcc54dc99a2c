// Puts what a graph requires of its sizes into the sizes themselves.
//
// A U-Net that joins `2 * (h / 2)` rows with `h` requires those to be equal. Imported again with
// `2 * (h / 2)` in place of `h`, it has the ops that it would have with fixed sizes. Each run still
// checks the requirement.

#ifndef INGOT_COMPILER_DRIVER_NARROWING_H
#define INGOT_COMPILER_DRIVER_NARROWING_H

#include "compiler/frontend/common/Import.h"
#include "ops/dialect/Requirements.h"

namespace ingot {

class Narrowing {
public:
  static bool hasRanges(const ImportOptions &options);
  /// Adds the ranges that the graph's own file has given the arguments of `main`.
  static void adoptRanges(func::FuncOp main, ImportOptions &options);

  /// Learns from `main`, as imported with `options`. True if it has changed those, so that the next
  /// import will know more. Fails, with a diagnostic, if the graph cannot take a range at all.
  FailureOr<bool> learn(func::FuncOp main, ImportOptions &options);
  /// Gives the last import the declared sizes of the first, and the requirements of all. Fails if
  /// a run could not tell the value of some dimension.
  LogicalResult record(func::FuncOp main) const;

private:
  std::map<std::string, Sizes> declared;
  SmallVector<RequirementAttr> requirements;
};

} // namespace ingot

#endif
