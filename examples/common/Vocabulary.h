// The tokens of a byte-level BPE tokenizer, from its tokenizer.json.

#ifndef INGOT_EXAMPLES_COMMON_VOCABULARY_H
#define INGOT_EXAMPLES_COMMON_VOCABULARY_H

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

using Token = int64_t;
using Tokens = std::vector<Token>;

/// Throws with the file's name.
nlohmann::json readJson(const std::string &path);

/// The bytes that tokenizer.json spells as `spelling`, where each is a printable character.
std::string unspell(std::string_view spelling);

class Vocabulary {
public:
  explicit Vocabulary(const nlohmann::json &tokenizer);

  /// May end inside a character. Empty for a marker, and for a token that the file lacks.
  std::string_view text(Token token) const;
  /// The token whose text this is.
  std::optional<Token> find(const std::string &text) const;
  /// A token that no text gives, such as <|im_end|>. Throws if there is none of that name.
  Token marker(const std::string &name) const;

private:
  std::unordered_map<Token, std::string> texts;
  std::unordered_map<std::string, Token> tokens, markers;
};

#endif
