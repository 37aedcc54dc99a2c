#include "compiler/calibrate/Samples.h"

#include "compiler/host/SizeTrials.h"
#include "compiler/io/ArrayFile.h"
#include "ops/dialect/Signature.h"

#include <cmath>

namespace ingot {

static SmallVector<Port> listInputs(ModuleOp graph) {
  SmallVector<Port> inputs;
  for (BlockArgument argument : mainOf(graph).getArguments())
    if (Port port = Port::ofArgument(argument); port.role() == Role::Input)
      inputs.push_back(port);
  return inputs;
}

static Error checkNames(const NamedTensors &arrays, ArrayRef<Port> inputs) {
  auto names = llvm::map_to_vector(inputs, [](Port port) { return port.name(); });
  for (const std::string &name : llvm::make_first_range(arrays))
    if (!llvm::is_contained(names, name))
      return makeError("'{0}' is no input of the model, whose inputs are '{1}'", name,
                       llvm::join(names, "', '"));
  for (StringRef name : names)
    if (!arrays.contains(name.str()))
      return makeError("it has no samples of the input '{0}'", name);
  return Error::success();
}

static Error checkFinite(StringRef name, const Tensor &array) {
  for (int64_t i = 0, size = array.size(); i < size; ++i)
    if (!std::isfinite(static_cast<float>(array.real(i))))
      return makeError("sample {0} of '{1}' holds {2}, which is not finite in float32",
                       i / product(array.shape().drop_front()), name, array.real(i));
  return Error::success();
}

/// The inputs of `port` in `array`. The last is filled up with the first samples again.
static std::vector<Tensor> cutIntoRuns(const Tensor &array, Port port) {
  Sizes sizes = getDeclaredSizes(port);
  Shape shape(array.shape().take_back(sizes.size()));
  int64_t count = array.shape()[0], perRun = 1, bytes = array.byteSize() / count;
  if (shape.size() == array.shape().size())
    perRun = shape[0] = std::max<int64_t>(sizes[0].min(), 1);
  std::vector<Tensor> runs;
  for (int64_t first = 0; first < count && perRun <= count; first += perRun) {
    char *run = runs.emplace_back(array.dtype(), shape).data();
    for (int64_t i = 0; i < perRun; ++i)
      std::copy_n(array.data() + (first + i) % count * bytes, bytes, run + i * bytes);
  }
  return runs;
}

static Expected<std::vector<NamedTensors>> cutForVariant(const NamedTensors &arrays,
                                                         ModuleOp graph) {
  std::vector<NamedTensors> runs;
  std::string given, wanted;
  for (Port port : listInputs(graph)) {
    std::string name = port.name().str();
    const Tensor &array = arrays.find(name)->second;
    std::vector<Tensor> parts = cutIntoRuns(array, port);
    if (parts.empty())
      return makeError("'{0}' has {1} samples, which are too few for one batch of {2}", name,
                       array.shape()[0], getDeclaredSizes(port)[0].min());
    if (!runs.empty() && runs.size() != parts.size())
      return makeError("'{0}' has samples for {1} runs, but '{2}' for {3}", name, parts.size(),
                       runs[0].front().first, runs.size());
    runs.resize(parts.size());
    for (auto [run, part] : llvm::zip(runs, parts))
      run[name] = part;
    given +=
        llvm::formatv("{0}'{1}' {2}", given.empty() ? "" : ", ", name, formatShape(array.shape()));
    wanted += (wanted.empty() ? "" : ", ") + getDeclaredSizes(port).str();
  }
  if (!takesInputs(mainOf(graph), runs[0]))
    return makeError("the shapes {0} are no samples of {1} stacked along the first axis", given,
                     wanted);
  return runs;
}

static Expected<Samples> arrange(const NamedTensors &arrays, const Variants &variants) {
  constexpr int64_t fewestSamples = 4;
  if (Error error = checkNames(arrays, listInputs(*variants[0])))
    return error;
  if (arrays.empty())
    return makeError("the model has no input");
  Samples samples;
  for (const auto &[name, array] : arrays) {
    samples.count = array.shape().empty() ? 1 : array.shape()[0];
    if (samples.count < fewestSamples)
      return makeError("'{0}' has too few samples: {1}, where calibration needs at least {2}", name,
                       samples.count, fewestSamples);
    if (Error error = checkFinite(name, array))
      return error;
  }
  std::string firstProblem;
  for (const auto &variant : variants) {
    samples.graph = *variant;
    Error error = cutForVariant(arrays, *variant).moveInto(samples.runs);
    if (!error)
      return samples;
    std::string problem = llvm::toString(std::move(error));
    firstProblem = firstProblem.empty() ? problem : firstProblem;
  }
  return makeError("{0}", firstProblem);
}

Expected<Samples> Samples::read(StringRef path, const Variants &variants) {
  SkippedArrays skipped;
  Expected<NamedTensors> arrays = readArrayFile(path, skipped);
  if (!arrays)
    return arrays.takeError();
  if (Error error = refuseSkipped(path, skipped, [](const std::string &) { return true; }))
    return error;
  Expected<Samples> samples = arrange(*arrays, variants);
  if (!samples)
    return makeError("{0}: {1}", path, llvm::toString(samples.takeError()));
  return samples;
}

} // namespace ingot
