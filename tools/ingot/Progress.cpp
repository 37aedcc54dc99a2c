#include "tools/ingot/Progress.h"

namespace ingot {

std::string formatBar(double share) {
  constexpr size_t width = 24;
  auto done = static_cast<size_t>(std::min(share, 1.0) * width);
  return "[" + std::string(done, '=') + std::string(width - done, ' ') + "]";
}

std::string Progress::describeMeans() const {
  return llvm::formatv("loss {0:f4}, {1:f0} samples/s", totalLoss / samples, samples / seconds);
}

void Progress::hideBar() {
  if (std::exchange(shownAt, std::nullopt))
    llvm::errs() << "\r\033[K";
}

void Progress::resume(int64_t step) { llvm::outs() << "resuming after step " << step << "\n"; }

void Progress::begin(int64_t plannedEpochs, int64_t epochSteps) {
  epochs = plannedEpochs;
  stepsPerEpoch = epochSteps;
}

void Progress::add(const LogRow &row, int64_t batchSamples) {
  constexpr std::chrono::milliseconds interval(100);
  auto count = static_cast<double>(batchSamples);
  samples += count;
  totalLoss += row.loss * count;
  seconds += count / row.samplesPerSecond;

  auto now = std::chrono::steady_clock::now();
  if ((shownAt && now - *shownAt < interval) || !llvm::errs().is_displayed())
    return;
  hideBar();
  shownAt = now;
  int64_t done = (row.step - 1) % stepsPerEpoch + 1;
  llvm::errs() << llvm::formatv(
      "epoch {0}/{1} {2} {3}/{4} {5}", row.epoch, epochs,
      formatBar(static_cast<double>(done) / static_cast<double>(stepsPerEpoch)), done,
      stepsPerEpoch, describeMeans());
}

void Progress::finishEpoch(const LogRow &row) {
  hideBar();
  llvm::outs() << llvm::formatv("epoch {0}/{1}, step {2}: {3}", row.epoch, epochs, row.step,
                                describeMeans());
  if (row.validationLoss)
    llvm::outs() << llvm::formatv("; validation loss {0:f4}", *row.validationLoss);
  if (row.validationAccuracy)
    llvm::outs() << llvm::formatv(", accuracy {0:p2}", *row.validationAccuracy);
  (llvm::outs() << "\n").flush();
  samples = totalLoss = seconds = 0;
}

} // namespace ingot
