#ifndef INGOT_COMPILER_HOST_LOAD_H
#define INGOT_COMPILER_HOST_LOAD_H

#include "compiler/driver/Job.h"
#include "compiler/host/LoadedModel.h"

namespace ingot {

struct RunOptions {
  /// 0 for all that are available.
  int threads = 0;
  uint64_t seed = 0;
  /// The dimensions of the inputs that are made up.
  DimensionValues dimensions;
};

/// Loads the artifact of a prepared job.
Expected<std::unique_ptr<LoadedModel>> loadModel(Job &job, const RunOptions &options);
/// Gives the job its artifact's graphs, unless it has them.
Error readGraphs(Job &job);

/// Gives the job random inputs for `variant`, with these values for all its dimensions.
Error makeUpInputs(Job &job, LoadedModel &model, uint64_t seed, size_t variant,
                   const DimensionValues &dimensions);
/// Likewise for the dimensions that `options` state, or else for the first variant.
Error makeUpInputs(Job &job, LoadedModel &model, const RunOptions &options);

/// Loads the artifact, and binds the job's inputs. If it was given none, they are made up.
Expected<std::unique_ptr<LoadedModel>> loadWithInputs(Job &job, const RunOptions &options);

} // namespace ingot

#endif
