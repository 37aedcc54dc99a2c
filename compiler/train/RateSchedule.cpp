#include "compiler/train/Options.h"

#include <numbers>

namespace ingot {

double RateSchedule::rateAt(int64_t step, int64_t stepsPerEpoch, int64_t plannedSteps) const {
  if (step < warmUpSteps)
    return rate * static_cast<double>(step + 1) / static_cast<double>(warmUpSteps);
  double done =
      static_cast<double>(step - warmUpSteps) / static_cast<double>(plannedSteps - warmUpSteps);
  if (kind == "cosine")
    return rate * (1 + std::cos(std::numbers::pi * done)) / 2;
  if (kind == "linear")
    return rate * (1 - done);
  auto isPast = [&](int64_t epoch) { return kind == "step" && step / stepsPerEpoch >= epoch; };
  return rate * std::pow(dropFactor, llvm::count_if(dropEpochs, isPast));
}

} // namespace ingot
