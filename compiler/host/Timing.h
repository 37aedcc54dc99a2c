// Times a loaded model, by running it again and again for about `seconds`.

#ifndef INGOT_COMPILER_HOST_TIMING_H
#define INGOT_COMPILER_HOST_TIMING_H

#include "compiler/host/Load.h"

namespace ingot {

/// The seconds that each sample took for one run, in ascending order.
Expected<std::vector<double>> timeRuns(LoadedModel &model, double seconds, uint64_t seed);
/// The manifest's steps that ran, each with the least time that it took in `ms`. Their `bytes`
/// and `flops` are for the sizes of the job's inputs.
Expected<Json> timeSteps(Job &job, LoadedModel &model, double seconds, uint64_t seed);
/// How many times as fast as one thread so many could be, if only the kernels' units limited them.
/// `steps` were timed on one. Barriers, shared caches and memory would take their part.
double findParallelBound(const Json &steps, int64_t threads);

} // namespace ingot

#endif
