#ifndef INGOT_COMPILER_TRAIN_TRAIN_H
#define INGOT_COMPILER_TRAIN_TRAIN_H

#include "compiler/host/Load.h"
#include "compiler/train/Log.h"
#include "compiler/train/Options.h"

namespace ingot {

/// Is told how a run goes. Only the first rank's hears of the steps.
class TrainingObserver {
public:
  virtual ~TrainingObserver() = default;

  virtual void resume(int64_t step) = 0;
  virtual void begin(int64_t epochs, int64_t stepsPerEpoch) = 0;
  virtual void add(const LogRow &row, int64_t batchSamples) = 0;
  /// `row` is the epoch's latest.
  virtual void finishEpoch(const LogRow &row) = 0;
};

/// Compiles a training step, and runs it on the data in every rank that `mpirun` started.
Error runTraining(Request request, TrainOptions options, const RunOptions &running,
                  TrainingObserver &observer);

} // namespace ingot

#endif
