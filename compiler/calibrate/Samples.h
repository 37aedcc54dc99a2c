// The file of `--calibrate`, cut into the inputs of single runs.

#ifndef INGOT_COMPILER_CALIBRATE_SAMPLES_H
#define INGOT_COMPILER_CALIBRATE_SAMPLES_H

#include "compiler/driver/Compiler.h"

namespace ingot {

struct Samples {
  /// Each array holds samples along its first axis. That is the input's own first axis, or one more
  /// in front of it.
  static Expected<Samples> read(StringRef path, const Variants &variants);

  /// The variant that takes them.
  ModuleOp graph;
  std::vector<NamedTensors> runs;
  int64_t count = 0;
};

} // namespace ingot

#endif
