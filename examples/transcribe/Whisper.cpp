#include "Whisper.h"

#include "decoder.h"
#include "encoder.h"

#include <limits>
#include <nlohmann/json.hpp>

GenerationConfig::GenerationConfig(const nlohmann::json &config, const std::string &language)
    : start(config.at("decoder_start_token_id")),
      transcribe(config.at("task_to_id").at("transcribe")),
      noTimestamps(config.at("no_timestamps_token_id")), end(config.at("eos_token_id")),
      suppressed(config.at("suppress_tokens").get<Tokens>()),
      suppressedAtFirst(config.at("begin_suppress_tokens").get<Tokens>()),
      mostTokens(config.at("max_length")) {
  for (const auto &entry : config.at("lang_to_id").items())
    if (language.empty() || entry.key() == "<|" + language + "|>")
      languages.push_back(entry.value());
  if (languages.empty())
    throw std::runtime_error("the model has no language '" + language +
                             "'; give a code such as en");
}

static ingot_pool *createPool(int threads) {
  ingot_pool *pool = nullptr;
  ingot::check(ingot_pool_create(threads, &pool));
  return pool;
}

Whisper::Whisper(GenerationConfig config, int threads)
    : config(std::move(config)), pool(createPool(threads), ingot_pool_destroy),
      encoder(ingot::Model(encoder_program(), {.threads = threads, .pool = pool.get()})),
      decoder(ingot::Model(decoder_program(), {.threads = threads, .pool = pool.get()})),
      cache(decoder.model()), logits(decoder.model().outputs()[0]->bytes / sizeof(float)) {
  for (const ingot_tensor_info *output : encoder.model().outputs())
    heard.emplace_back(output->bytes / sizeof(float));
}

void Whisper::encode(std::span<const float> features) {
  const ingot::Input inputs[] = {features};
  encoder.run(inputs, std::vector<ingot::Output>(heard.begin(), heard.end()));
}

Tokens Whisper::decode() {
  cache.reset();
  read({config.start});
  Token language = std::ranges::max(config.languages, {}, [&](Token t) { return logits.at(t); });
  read({language, config.transcribe, config.noTimestamps});
  suppress(config.suppressedAtFirst);

  Tokens tokens;
  while (true) {
    suppress(config.suppressed);
    Token next = std::ranges::max_element(logits) - logits.begin();
    if (next == config.end)
      return tokens;
    tokens.push_back(next);
    if (cache.length() + 1 >= config.mostTokens)
      return tokens;
    read({next});
  }
}

void Whisper::read(const Tokens &tokens) {
  std::vector<ingot::Input> inputs{ingot::Input(tokens, {1, std::ssize(tokens)})};
  inputs.insert(inputs.end(), heard.begin(), heard.end());
  const ingot::Output outputs[] = {logits};
  decoder.run(inputs, outputs, {.state = &cache});
}

void Whisper::suppress(const Tokens &tokens) {
  for (Token token : tokens)
    logits.at(token) = -std::numeric_limits<float>::infinity();
}
