// A compiled language model, and the cache of one conversation.

#ifndef INGOT_EXAMPLES_CHAT_DECODER_H
#define INGOT_EXAMPLES_CHAT_DECODER_H

#include "Vocabulary.h"
#include "ingot.hpp"

class Decoder {
public:
  /// The model takes `input_ids`, `attention_mask` and perhaps `position_ids`, and was compiled
  /// with --state for its caches and --last for its logits.
  explicit Decoder(const ingot::Model &model);

  /// The most tokens that `predict` takes.
  size_t capacity() const { return mask.size(); }

  /// The scores of the token after these, until the next call. Only what differs from the last
  /// call's tokens is read.
  std::span<const float> predict(std::span<const Token> tokens);

private:
  void read(std::span<const Token> part);

  ingot::Context context;
  ingot::State state;
  /// The tokens that are in the cache.
  Tokens held;
  size_t longestPart;
  std::vector<int64_t> mask, positions;
  std::vector<float> logits;
};

#endif
