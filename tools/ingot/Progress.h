#ifndef INGOT_TOOLS_INGOT_PROGRESS_H
#define INGOT_TOOLS_INGOT_PROGRESS_H

#include "compiler/train/Train.h"

#include <chrono>

namespace ingot {

/// As `[======      ]`, for a share from 0 to 1.
std::string formatBar(double share);

/// A bar on a terminal, and everywhere a line for each epoch.
class Progress final : public TrainingObserver {
public:
  Progress() = default;
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() override { hideBar(); }

  void resume(int64_t step) override;
  void begin(int64_t plannedEpochs, int64_t epochSteps) override;
  void add(const LogRow &row, int64_t batchSamples) override;
  /// Sums up the steps since the last call.
  void finishEpoch(const LogRow &row) override;

private:
  std::string describeMeans() const;
  void hideBar();

  int64_t epochs = 1, stepsPerEpoch = 1;
  double samples = 0, totalLoss = 0, seconds = 0;
  std::optional<std::chrono::steady_clock::time_point> shownAt;
};

} // namespace ingot

#endif
