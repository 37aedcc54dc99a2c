// What `ingot tune` has measured, and its file.

#ifndef INGOT_COMPILER_DRIVER_TUNING_H
#define INGOT_COMPILER_DRIVER_TUNING_H

#include "ops/dialect/Questions.h"

#include <map>
#include <set>

namespace ingot {

struct Tuning {
  static Expected<Tuning> read(StringRef path);
  /// Replaces the file all at once.
  Error write(StringRef path) const;

  /// The number of the answer to take. That is the cost model's unless this has one that fits,
  /// whose subject then joins `used`.
  size_t answer(const Question &question, std::set<std::string> &used) const;
  /// What a user should know of a compile for `cpus` in which only `used` fitted; empty if nothing.
  std::string describeFit(ArrayRef<std::string> cpus, const std::set<std::string> &used) const;

  /// The CPU that was compiled for.
  std::string cpu;
  /// By subject, the answers that differ from the cost model's.
  std::map<std::string, std::string> answers;
  /// For messages.
  std::string source;
};

} // namespace ingot

#endif
