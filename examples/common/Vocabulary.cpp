#include "Vocabulary.h"

#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

nlohmann::json readJson(const std::string &path) {
  std::ifstream file(path);
  if (!file)
    throw std::runtime_error("cannot open " + path + ": " + std::strerror(errno));
  try {
    return nlohmann::json::parse(file);
  } catch (const std::exception &error) {
    throw std::runtime_error(path + " is not JSON: " + error.what());
  }
}

/// Indexed by code point. A printable byte stands for itself, and the others count up from U+0100.
static std::vector<std::optional<char>> listSpelledBytes() {
  std::vector<std::optional<char>> bytes(256);
  for (int byte = 0; byte < 256; ++byte) {
    bool isPrintable = (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
    (isPrintable ? bytes[byte] : bytes.emplace_back()) = static_cast<char>(byte);
  }
  return bytes;
}

std::string unspell(std::string_view spelling) {
  static const std::vector<std::optional<char>> spelled = listSpelledBytes();
  std::string bytes;
  for (size_t i = 0; i < spelling.size(); ++i) {
    size_t point = static_cast<unsigned char>(spelling[i]);
    // None of these characters takes more than two bytes of UTF-8.
    if (point >= 0x80 && ++i < spelling.size())
      point = (point & 0x3f) << 6 | (spelling[i] & 0x3f);
    if (point >= spelled.size() || !spelled[point])
      throw std::runtime_error("the tokenizer is not byte-level: it has the token '" +
                               std::string(spelling) + "'");
    bytes += *spelled[point];
  }
  return bytes;
}

Vocabulary::Vocabulary(const nlohmann::json &tokenizer) {
  if (!tokenizer.contains("/model/merges"_json_pointer))
    throw std::runtime_error("the tokenizer is not the tokenizer.json of a BPE model");
  for (const nlohmann::json &added : tokenizer.at("added_tokens"))
    markers.emplace(added.at("content"), added.at("id"));
  for (const auto &entry : tokenizer.at("model").at("vocab").items()) {
    if (markers.contains(entry.key()))
      continue;
    std::string text = unspell(entry.key());
    texts.emplace(entry.value(), text);
    tokens.emplace(std::move(text), entry.value());
  }
}

std::string_view Vocabulary::text(Token token) const {
  auto found = texts.find(token);
  return found == texts.end() ? std::string_view() : found->second;
}

std::optional<Token> Vocabulary::find(const std::string &text) const {
  auto found = tokens.find(text);
  return found == tokens.end() ? std::nullopt : std::optional(found->second);
}

Token Vocabulary::marker(const std::string &name) const {
  auto found = markers.find(name);
  if (found == markers.end())
    throw std::runtime_error("the tokenizer has no token " + name);
  return found->second;
}
