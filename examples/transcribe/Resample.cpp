#include "Resample.h"

#include <algorithm>
#include <cmath>
#include <numbers>

static constexpr int zeroCrossings = 24, stepsPerCrossing = 512;

/// Half of a sinc under a Hann window, and zeros to interpolate with at its end.
static std::vector<double> tabulateFilter() {
  std::vector<double> filter(zeroCrossings * stepsPerCrossing + 2);
  filter[0] = 1;
  for (int step = 1; step < zeroCrossings * stepsPerCrossing; ++step) {
    double angle = std::numbers::pi * step / stepsPerCrossing;
    filter[step] = std::sin(angle) / angle * (1 + std::cos(angle / zeroCrossings)) / 2;
  }
  return filter;
}

std::vector<float> resample(const Sound &sound, int rate) {
  if (sound.rate == rate)
    return sound.samples;
  static const std::vector<double> filter = tabulateFilter();
  double stride = static_cast<double>(sound.rate) / rate;
  // The filter falls off gradually, so it begins a little below the highest frequency.
  double cutoff = 0.95 * std::min(1.0, 1 / stride), reach = zeroCrossings / cutoff;

  std::vector<float> result(sound.samples.size() * rate / sound.rate);
  for (size_t i = 0; i < result.size(); ++i) {
    double centre = i * stride, sum = 0;
    auto first = static_cast<size_t>(std::max(0.0, std::ceil(centre - reach)));
    for (size_t j = first; j < sound.samples.size() && j < centre + reach; ++j) {
      double position = std::abs(j - centre) * cutoff * stepsPerCrossing;
      auto step = static_cast<size_t>(position);
      sum += sound.samples[j] * std::lerp(filter[step], filter[step + 1], position - step);
    }
    result[i] = sum * cutoff;
  }
  return result;
}
