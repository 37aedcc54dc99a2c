// Text to tokens, as a byte-level BPE tokenizer.json describes it.

#ifndef INGOT_EXAMPLES_CHAT_TOKENIZER_H
#define INGOT_EXAMPLES_CHAT_TOKENIZER_H

#include "Vocabulary.h"

#include <map>

class Tokenizer : public Vocabulary {
public:
  /// Throws if the file asks for a step that this class lacks.
  static Tokenizer load(const std::string &path);

  /// Gives no markers, so a message that spells one cannot end its own turn.
  Tokens encode(std::string_view text) const;

private:
  struct Merge {
    /// The least goes first.
    size_t rank;
    Token result;
  };

  explicit Tokenizer(const nlohmann::json &description);
  void appendWord(std::string_view word, Tokens &tokens) const;

  /// Each cuts the pieces that the one before it left into its matches.
  std::vector<std::string> patterns;
  std::map<std::pair<Token, Token>, Merge> merges;
};

#endif
