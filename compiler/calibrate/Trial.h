// A copy of the graph, compiled for this machine and run on the samples.

#ifndef INGOT_COMPILER_CALIBRATE_TRIAL_H
#define INGOT_COMPILER_CALIBRATE_TRIAL_H

#include "compiler/driver/Job.h"
#include "compiler/host/LoadedModel.h"

namespace ingot {

class Trial {
public:
  /// `purpose` names it in the progress that is shown.
  static Expected<std::unique_ptr<Trial>> compile(Job &job, ModuleOp graph, StringRef purpose);

  /// Hands the outputs of each of `runs` to `take`, with the run's number.
  Error run(ArrayRef<NamedTensors> runs, function_ref<Error(size_t, const NamedTensors &)> take);
  /// The largest relative RMS error of any of the outputs in `expected`, over all of `runs`.
  Expected<double> measureError(ArrayRef<NamedTensors> runs, ArrayRef<NamedTensors> expected);

  std::string purpose;
  /// Further inputs of every run.
  NamedTensors settings;

private:
  Trial(Job &job, TemporaryDirectory directory) : job(job), directory(std::move(directory)) {}

  Job &job;
  TemporaryDirectory directory;
  std::unique_ptr<LoadedModel> model;
};

} // namespace ingot

#endif
