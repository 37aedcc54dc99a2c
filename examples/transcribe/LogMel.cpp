#include "LogMel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>

static constexpr size_t frameLength = 400;

namespace {

using Complex = std::complex<double>;
using Frame = std::array<Complex, frameLength>;

/// The weights of consecutive frequencies.
struct Band {
  size_t first = 0;
  std::vector<double> weights;
};

} // namespace

static Complex rootOfUnity(size_t power) {
  static const Frame roots = [] {
    Frame all;
    for (size_t i = 0; i < frameLength; ++i)
      all[i] = std::polar(1.0, -2 * std::numbers::pi * i / frameLength);
    return all;
  }();
  return roots[power % frameLength];
}

/// The Fourier transform of every `stride`th element, by Cooley and Tukey's splitting.
static void transform(const Complex *signal, size_t stride, Complex *spectrum) {
  static_assert(frameLength == 2 * 2 * 2 * 2 * 5 * 5);
  size_t length = frameLength / stride;
  if (length == 1) {
    *spectrum = *signal;
    return;
  }
  size_t radix = length % 2 == 0 ? 2 : 5, partLength = length / radix;
  for (size_t part = 0; part < radix; ++part)
    transform(signal + part * stride, stride * radix, spectrum + part * partLength);
  for (size_t bin = 0; bin < partLength; ++bin) {
    std::array<Complex, 5> parts;
    for (size_t part = 0; part < radix; ++part)
      parts[part] = spectrum[part * partLength + bin];
    for (size_t k = bin; k < length; k += partLength) {
      spectrum[k] = parts[0];
      for (size_t part = 1; part < radix; ++part)
        spectrum[k] += parts[part] * rootOfUnity(part * k * stride);
    }
  }
}

/// Triangles of equal area, evenly spaced on Slaney's mel scale.
static std::vector<Band> makeBands(size_t count) {
  // The scale is linear up to a knee, and logarithmic above it.
  constexpr double kneeHertz = 1000, kneeMel = 15;
  const double growth = std::log(6.4) / 27;
  double highestMel = kneeMel + std::log(sampleRate / 2.0 / kneeHertz) / growth;
  auto edge = [&](size_t index) {
    double mel = highestMel * index / (count + 1);
    return kneeHertz * (mel < kneeMel ? mel / kneeMel : std::exp((mel - kneeMel) * growth));
  };

  constexpr double binWidth = static_cast<double>(sampleRate) / frameLength;
  std::vector<Band> bands(count);
  for (size_t i = 0; i < count; ++i) {
    double low = edge(i), peak = edge(i + 1), high = edge(i + 2);
    bands[i].first = std::ceil(low / binWidth);
    for (size_t bin = bands[i].first; bin * binWidth < high; ++bin) {
      double hertz = bin * binWidth;
      double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      bands[i].weights.push_back(height * 2 / (high - low));
    }
  }
  return bands;
}

/// The samples around `centre` under a Hann window. The sound is mirrored at 0 and at `last`.
static Frame cutFrame(std::span<const float> samples, ptrdiff_t centre, ptrdiff_t last) {
  Frame frame;
  for (ptrdiff_t i = 0; i < std::ssize(frame); ++i) {
    ptrdiff_t index = last - std::abs(last - std::abs(centre + i - std::ssize(frame) / 2));
    if (index < std::ssize(samples))
      frame[i] = samples[index] * (1 - rootOfUnity(i).real()) / 2;
  }
  return frame;
}

std::vector<float> computeLogMel(std::span<const float> samples, size_t bands, size_t frames) {
  constexpr float silence = -10, dynamicRange = 8; // Both as powers of ten.
  std::vector<Band> filters = makeBands(bands);
  std::vector<float> levels(bands * frames, silence);
  for (size_t t = 0; t < frames && t * hopLength < samples.size() + frameLength / 2; ++t) {
    Frame frame = cutFrame(samples, t * hopLength, frames * hopLength - 1), spectrum;
    transform(frame.data(), 1, spectrum.data());
    for (size_t band = 0; band < bands; ++band) {
      double power = 0;
      for (size_t bin = filters[band].first; double weight : filters[band].weights)
        power += weight * std::norm(spectrum[bin++]);
      levels[band * frames + t] = std::max<float>(std::log10(power), silence);
    }
  }
  float floor = std::ranges::max(levels) - dynamicRange;
  for (float &level : levels)
    level = (std::max(level, floor) + 4) / 4;
  return levels;
}
