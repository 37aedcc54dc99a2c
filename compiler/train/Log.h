#ifndef INGOT_COMPILER_TRAIN_LOG_H
#define INGOT_COMPILER_TRAIN_LOG_H

#include "ops/base/Support.h"

#include <fstream>

namespace ingot {

/// One update.
struct LogRow {
  int64_t step = 0, epoch = 0;
  double rate = 0, loss = 0, samplesPerSecond = 0;
  std::optional<double> validationLoss, validationAccuracy;
};

/// A run's history, as `log.csv` and `loss.svg`.
class Log {
public:
  /// Keeps an earlier run's rows up to `step`.
  Error open(StringRef directory, int64_t step);
  void add(const LogRow &row);
  /// Brings both files up to date.
  Error flush();

private:
  std::string directory;
  std::vector<LogRow> rows;
  std::ofstream file;
};

/// The training and validation losses against the steps, as SVG.
void drawLosses(llvm::raw_ostream &out, ArrayRef<LogRow> rows);

} // namespace ingot

#endif
