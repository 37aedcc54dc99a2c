#include "Sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

/// The likeliest first.
static Tokens findLikeliest(std::span<const float> logits, size_t count) {
  Tokens tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  std::partial_sort(tokens.begin(), tokens.begin() + count, tokens.end(),
                    [&](Token a, Token b) { return logits[a] > logits[b]; });
  tokens.resize(count);
  return tokens;
}

Token Sampler::draw(std::span<const float> logits) {
  if (options.temperature == 0)
    return std::ranges::max_element(logits) - logits.begin();
  size_t count = options.topK == 0 ? logits.size() : std::min(options.topK, logits.size());
  Tokens tokens = findLikeliest(logits, count);

  std::vector<double> sums;
  double total = 0;
  for (Token token : tokens) {
    total += std::exp((logits[token] - logits[tokens.front()]) / options.temperature);
    sums.push_back(total);
  }
  auto last = std::lower_bound(sums.begin(), sums.end() - 1, options.topP * total);
  // The standard's distributions differ between libraries, and a seed should not.
  double fraction = std::ldexp(random() >> 11, -53);
  return tokens[std::upper_bound(sums.begin(), last, fraction * *last) - sums.begin()];
}
