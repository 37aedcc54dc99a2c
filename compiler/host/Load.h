#ifndef INGOT_COMPILER_HOST_LOAD_H
#define INGOT_COMPILER_HOST_LOAD_H

#include "compiler/driver/Job.h"
#include "compiler/host/LoadedModel.h"

namespace ingot {

struct RunOptions {
  /// 0 for all that are available.
  int threads = 0;
  uint64_t seed = 0;
};

/// Loads the artifact of a prepared job, and binds its inputs. If it was given none, it gets
/// random ones for `variant`.
Expected<std::unique_ptr<LoadedModel>> loadWithInputs(Job &job, const RunOptions &options,
                                                      size_t variant = 0);

} // namespace ingot

#endif
