#include "compiler/host/Load.h"

#include "compiler/artifact/Artifact.h"
#include "compiler/host/RandomInputs.h"
#include "compiler/host/SizeTrials.h"

namespace ingot {

static Expected<NamedTensors> makeZeroInputs(Job &job, LoadedModel &model, size_t variant,
                                             const DimensionValues &dimensions) {
  if (dimensions.empty())
    return model.requiredInputs(variant);
  std::map<std::string, Shape> shapes;
  for (BlockArgument argument : mainOf(*job.graphs[variant]).getArguments())
    if (Port port = Port::ofArgument(argument); port.hasGivenSizes())
      shapes[port.name().str()] = getDeclaredSizes(port).evaluate(dimensions);
  Expected<NamedTensors> inputs = model.requiredInputs(shapes);
  if (!inputs)
    return makeError("{0}: {1}", job.request.source, llvm::toString(inputs.takeError()));
  return inputs;
}

/// The first variant that has all of `stated` in its ranges, or else the first that has the names.
/// Another may take its shapes, as with 1 in `1|2..512`; if none does, the runtime says why.
static Expected<size_t> findVariantWith(Job &job, const DimensionValues &stated) {
  std::optional<size_t> named;
  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> names;
  for (auto [variant, graph] : llvm::enumerate(job.graphs)) {
    size_t known = 0, inRange = 0;
    for (const Dimension &dimension : listDimensions(mainOf(*graph))) {
      names.insert(dimension.name);
      if (auto found = stated.find(dimension.name); found != stated.end()) {
        ++known;
        inRange += dimension.min <= found->second && found->second <= dimension.max;
      }
    }
    if (inRange == stated.size())
      return variant;
    if (known == stated.size() && !named)
      named = variant;
  }
  if (named)
    return *named;
  return makeError("{0}: --at gives {1}, but the dimensions with ranges are: {2}",
                   job.request.source, formatDimensions(stated),
                   names.empty() ? "none" : llvm::join(names, ", "));
}

/// Ever narrower ranges, and then ones for each input in turn, as a mask whose sum is a length
/// needs.
static std::vector<IntegerRanges> listGuesses(IntegerRanges ranges) {
  std::vector<IntegerRanges> guesses{ranges};
  while (narrowRanges(ranges))
    guesses.push_back(ranges);
  for (const std::string &name : llvm::make_first_range(ranges)) {
    guesses.push_back(guesses.front());
    guesses.back()[name] = {1, 1};
  }
  return guesses;
}

Error readGraphs(Job &job) {
  if (!job.graphs.empty())
    return Error::success();
  return job.compiler.readGraphs(joinPath(job.directory, graphFileName)).moveInto(job.graphs);
}

Error makeUpInputs(Job &job, LoadedModel &model, uint64_t seed, size_t variant,
                   const DimensionValues &dimensions) {
  if (Error error = makeZeroInputs(job, model, variant, dimensions).moveInto(job.inputs))
    return error;
  IntegerRanges ranges = job.graphs.empty()
                             ? IntegerRanges()
                             : guessIntegerRanges(mainOf(*job.graphs[variant]), dimensions);
  // Only a run tells whether the graph takes the integers that were guessed for it.
  std::vector<IntegerRanges> guesses = listGuesses(ranges);
  for (const IntegerRanges &guess : guesses) {
    fillRandomly(job.inputs, seed, guess);
    if (&guess == &guesses.back())
      break;
    if (Error error = model.bind(job.inputs, job.request.source))
      return error;
    if (!llvm::errorToBool(model.run({.seed = seed})))
      break;
  }
  return Error::success();
}

Error makeUpInputs(Job &job, LoadedModel &model, const RunOptions &options) {
  if (!model.hasRanges() && options.dimensions.empty())
    return makeUpInputs(job, model, options.seed, 0, {});
  if (Error error = readGraphs(job))
    return error;
  Expected<size_t> variant = findVariantWith(job, options.dimensions);
  if (!variant)
    return variant.takeError();
  return makeUpInputs(job, model, options.seed, *variant,
                      completeDimensions(mainOf(*job.graphs[*variant]), options.dimensions));
}

Expected<std::unique_ptr<LoadedModel>> loadModel(Job &job, const RunOptions &options) {
  Expected<std::unique_ptr<LoadedModel>> model = LoadedModel::load(job.directory, options.threads);
  if (!model)
    return model;
  if (Error error = refuseSkipped(job.request.inputs, job.skippedInputs,
                                  [&](auto &name) { return (*model)->reads(name); }))
    return error;
  return model;
}

Expected<std::unique_ptr<LoadedModel>> loadWithInputs(Job &job, const RunOptions &options) {
  Expected<std::unique_ptr<LoadedModel>> model = loadModel(job, options);
  if (!model)
    return model;
  if (job.request.inputs.empty())
    if (Error error = makeUpInputs(job, **model, options))
      return error;
  if (Error error = (*model)->bind(job.inputs, job.request.inputs))
    return error;
  return model;
}

} // namespace ingot
