#include "compiler/calibrate/Trial.h"

#include "compiler/driver/Quantization.h"

#include <cmath>

namespace ingot {

Expected<std::unique_ptr<Trial>> Trial::compile(Job &job, ModuleOp graph, StringRef purpose) {
  Expected<TemporaryDirectory> directory = TemporaryDirectory::create();
  if (!directory)
    return directory.takeError();
  std::unique_ptr<Trial> trial(new Trial(job, std::move(*directory)));
  trial->purpose = purpose;
  job.compiler.begin(purpose);
  if (Error error = job.compiler.compileForThisMachine(graph, job.weights, trial->directory.path()))
    return error;
  if (Error error =
          LoadedModel::load(trial->directory.path(), /*threads=*/0).moveInto(trial->model))
    return error;
  return trial;
}

Error Trial::run(ArrayRef<NamedTensors> runs,
                 function_ref<Error(size_t, const NamedTensors &)> take) {
  for (auto [number, given] : llvm::enumerate(runs)) {
    job.compiler.begin(
        llvm::formatv("{0}, run {1} of {2}", purpose, number + 1, runs.size()).str());
    NamedTensors inputs = given;
    for (const auto &setting : settings)
      inputs.insert(setting);
    if (Error error = model->bind(inputs, job.request.samples))
      return error;
    if (Error error = model->run())
      return makeError("{0}: run {1} fails: {2}", job.request.samples, number,
                       llvm::toString(std::move(error)));
    if (Error error = take(number, model->results()))
      return error;
  }
  return Error::success();
}

Expected<double> Trial::measureError(ArrayRef<NamedTensors> runs, ArrayRef<NamedTensors> expected) {
  llvm::StringMap<RelativeError> errors;
  auto compare = [&](size_t number, const NamedTensors &outputs) {
    for (const auto &[name, wanted] : expected[number]) {
      RelativeError &error = errors[name];
      // A mask may give infinities, which say nothing as long as they stay.
      for (auto [got, right] : llvm::zip(outputs.lookup(name).reals(), wanted.reals()))
        if (std::isfinite(right) || (got != right && !(std::isnan(got) && std::isnan(right))))
          error.add(got, right);
    }
    return Error::success();
  };
  if (Error error = run(runs, compare))
    return error;
  double largest = 0;
  for (const auto &[name, error] : errors)
    largest = std::max(largest, std::isnan(error.percent()) ? HUGE_VAL : error.percent() / 100);
  return largest;
}

} // namespace ingot
