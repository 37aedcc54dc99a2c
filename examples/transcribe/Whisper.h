// Whisper's encoder and its cached decoder, with greedy decoding.

#ifndef INGOT_EXAMPLES_TRANSCRIBE_WHISPER_H
#define INGOT_EXAMPLES_TRANSCRIBE_WHISPER_H

#include "Vocabulary.h"
#include "ingot.hpp"

/// What generation_config.json says.
struct GenerationConfig {
  /// `language` is a code such as "en", or empty if the model is to tell.
  GenerationConfig(const nlohmann::json &config, const std::string &language);

  Token start, transcribe, noTimestamps, end;
  /// Those that the model chooses from.
  Tokens languages;
  Tokens suppressed, suppressedAtFirst;
  /// With the prompt.
  int64_t mostTokens;
};

class Whisper {
public:
  Whisper(GenerationConfig config, int threads);

  size_t bands() const { return encoder.model().inputs()[0]->shape[1]; }
  size_t frames() const { return encoder.model().inputs()[0]->shape[2]; }

  /// Listens to one spectrogram.
  void encode(std::span<const float> features);
  /// The tokens of what `encode` heard, without the prompt and the end.
  Tokens decode();

private:
  /// Sets `logits` to the scores of the token after these.
  void read(const Tokens &tokens);
  void suppress(const Tokens &tokens);

  GenerationConfig config;
  /// The two models run in turn, so they share their threads.
  std::unique_ptr<ingot_pool, decltype(&ingot_pool_destroy)> pool;
  ingot::Context encoder, decoder;
  ingot::State cache;
  /// The keys and values that the decoder attends to, in the order of the encoder's outputs.
  std::vector<std::vector<float>> heard;
  std::vector<float> logits;
};

#endif
