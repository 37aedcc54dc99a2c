// The options of `ingot train` that the compiled step knows nothing of.

#ifndef INGOT_COMPILER_TRAIN_OPTIONS_H
#define INGOT_COMPILER_TRAIN_OPTIONS_H

#include "ops/base/Support.h"

namespace ingot {

struct RateSchedule {
  /// For the update with this number, counted from 0.
  double rateAt(int64_t step, int64_t stepsPerEpoch, int64_t plannedSteps) const;

  std::string kind = "constant";
  /// 0 for the optimiser's usual one.
  double rate = 0;
  int64_t warmUpSteps = 0;
  /// For the kind `step`: after each of these epochs the rate falls by `dropFactor`.
  std::vector<int64_t> dropEpochs;
  double dropFactor = 0.1;
};

struct TrainOptions {
  /// For the weights, the checkpoint and the log.
  std::string folder;
  /// Each is a file of named arrays, or `NAME=FILE.npy`.
  std::vector<std::string> data, validation;
  /// Patterns of the weights that start afresh, whatever `--params` holds.
  std::vector<std::string> fresh;
  int64_t batch = 32;
  /// 0 for as many as `lastStep` takes.
  int64_t epochs = 1;
  std::optional<int64_t> lastStep;
  int64_t checkpointSteps = 0;
  RateSchedule schedule;
  bool shuffles = true, dropsLast = false, resumes = false;
};

} // namespace ingot

#endif
