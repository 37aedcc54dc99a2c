#ifndef INGOT_COMPILER_TRAIN_CHECKPOINT_H
#define INGOT_COMPILER_TRAIN_CHECKPOINT_H

#include "compiler/io/Json.h"
#include "ops/base/Tensor.h"

namespace ingot {

/// All that a run needs to go on. Its order of samples and its random numbers follow from `step`.
struct Checkpoint {
  /// Fails if the file is damaged, or if it is of a run with other `settings`.
  static Expected<Checkpoint> read(StringRef path, const Json &settings);
  /// An earlier file stays whole unless this succeeds.
  Error write(StringRef path, const Json &settings) const;

  /// The updates that are done.
  int64_t step = 0;
  NamedTensors state;
};

} // namespace ingot

#endif
