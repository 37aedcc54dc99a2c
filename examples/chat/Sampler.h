// Draws the next token from a model's scores.

#ifndef INGOT_EXAMPLES_CHAT_SAMPLER_H
#define INGOT_EXAMPLES_CHAT_SAMPLER_H

#include "Vocabulary.h"

#include <random>
#include <span>

struct SamplingOptions {
  /// 0 always takes the likeliest token.
  double temperature = 0.2;
  /// Only this many of the likeliest are drawn from; 0 means all.
  size_t topK = 50;
  /// Of those, only the fewest that have this share of their probability.
  double topP = 0.9;
  uint64_t seed = std::random_device()();
};

class Sampler {
public:
  explicit Sampler(const SamplingOptions &options) : options(options), random(options.seed) {}

  Token draw(std::span<const float> logits);

private:
  SamplingOptions options;
  std::mt19937_64 random;
};

#endif
