#ifndef INGOT_TOOLS_INGOT_TRAIN_PROGRESS_H
#define INGOT_TOOLS_INGOT_TRAIN_PROGRESS_H

#include "tools/ingot/train/Log.h"

#include <chrono>

namespace ingot {

/// A bar on a terminal, and everywhere a line for each epoch.
class Progress {
public:
  Progress(int64_t epochs, int64_t stepsPerEpoch) : epochs(epochs), stepsPerEpoch(stepsPerEpoch) {}
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() { hideBar(); }

  void add(const LogRow &row, int64_t batchSamples);
  /// Sums up the steps since the last call, of which `row` is the latest.
  void finishEpoch(const LogRow &row);

private:
  std::string describeMeans() const;
  void hideBar();

  int64_t epochs, stepsPerEpoch;
  double samples = 0, totalLoss = 0, seconds = 0;
  std::optional<std::chrono::steady_clock::time_point> shownAt;
};

} // namespace ingot

#endif
