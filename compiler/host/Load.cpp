#include "compiler/host/Load.h"

#include "compiler/host/RandomInputs.h"

namespace ingot {

/// Only a run tells whether the graph takes the integers that were guessed for it.
static Error makeUpInputs(Job &job, LoadedModel &model, uint64_t seed, size_t variant) {
  if (Error error = model.requiredInputs(variant).moveInto(job.inputs))
    return error;
  IntegerRanges ranges =
      job.graphs.empty() ? IntegerRanges() : guessIntegerRanges(mainOf(*job.graphs[variant]));
  for (;;) {
    fillRandomly(job.inputs, seed, ranges);
    if (!narrowRanges(ranges))
      return Error::success();
    if (Error error = model.bind(job.inputs, job.request.source))
      return error;
    if (!llvm::errorToBool(model.run({.seed = seed})))
      return Error::success();
  }
}

Expected<std::unique_ptr<LoadedModel>> loadWithInputs(Job &job, const RunOptions &options,
                                                      size_t variant) {
  Expected<std::unique_ptr<LoadedModel>> model = LoadedModel::load(job.directory, options.threads);
  if (!model)
    return model;
  if (Error error = refuseSkipped(job.request.inputs, job.skippedInputs,
                                  [&](auto &name) { return (*model)->reads(name); }))
    return error;
  if (job.request.inputs.empty())
    if (Error error = makeUpInputs(job, **model, options.seed, variant))
      return error;
  if (Error error = (*model)->bind(job.inputs, job.request.inputs))
    return error;
  return model;
}

} // namespace ingot
