#include "Tokenizer.h"

#include <nlohmann/json.hpp>
#include <set>
#include <unicode/regex.h>

using Json = nlohmann::json;
using Pieces = std::vector<std::string_view>;

/// GPT-2's words: contractions, runs of one class of character after an optional space, and spaces.
static constexpr const char *wordPattern =
    R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";

static std::runtime_error unsupported(const std::string &name, const Json &step) {
  return std::runtime_error("the tokenizer's " + name + " is not supported: " + step.dump());
}

static void requireUnset(const Json &settings, const char *name) {
  Json setting = settings.value(name, Json());
  if (!setting.is_null() && setting != Json("") && setting != Json(false))
    throw unsupported(name, setting);
}

static void addPatterns(const Json &step, std::vector<std::string> &patterns) {
  std::string type = step.is_object() ? step.value("type", "") : "";
  if (type == "Sequence")
    for (const Json &part : step.at("pretokenizers"))
      addPatterns(part, patterns);
  else if (type == "Digits")
    patterns.emplace_back(step.at("individual_digits") ? R"(\p{N}|\P{N}+)" : R"(\p{N}+|\P{N}+)");
  else if (type == "ByteLevel" && !step.at("add_prefix_space") && step.value("use_regex", true))
    patterns.emplace_back(wordPattern);
  else
    throw unsupported("pre_tokenizer", step);
}

/// Bytes that are not UTF-8 count as symbols, and are kept.
static Pieces cutIntoMatches(const Pieces &pieces, const std::string &pattern) {
  UErrorCode status = U_ZERO_ERROR;
  icu::RegexMatcher matcher(icu::UnicodeString::fromUTF8(pattern), 0, status);
  matcher.setStackLimit(0, status); // The default bounds the length of a word.
  Pieces matches;
  for (std::string_view piece : pieces) {
    icu::LocalUTextPointer text(utext_openUTF8(nullptr, piece.data(), piece.size(), &status));
    if (U_FAILURE(status))
      break;
    for (matcher.reset(text.getAlias()); matcher.find(status);)
      matches.push_back(piece.substr(0, matcher.end64(status)).substr(matcher.start64(status)));
  }
  if (U_FAILURE(status))
    throw std::runtime_error(std::string("cannot split the text: ") + u_errorName(status));
  return matches;
}

/// Older files write the pair as one string.
static std::pair<std::string, std::string> readPair(const Json &merge) {
  if (!merge.is_string())
    return {unspell(merge.at(0).get<std::string>()), unspell(merge.at(1).get<std::string>())};
  std::string both = merge;
  size_t space = both.find(' ');
  return {unspell(both.substr(0, space)), unspell(both.substr(space + 1))};
}

Tokenizer Tokenizer::load(const std::string &path) { return Tokenizer(readJson(path)); }

Tokenizer::Tokenizer(const Json &description) : Vocabulary(description) {
  const Json &model = description.at("model");
  requireUnset(description, "normalizer");
  for (const char *name : {"continuing_subword_prefix", "end_of_word_suffix", "ignore_merges"})
    requireUnset(model, name);
  addPatterns(description.at("pre_tokenizer"), patterns);

  for (const Json &merge : model.at("merges")) {
    auto [left, right] = readPair(merge);
    std::optional<Token> first = find(left), second = find(right), result = find(left + right);
    if (!first || !second || !result)
      throw std::runtime_error("the tokenizer merges tokens that it lacks: " + merge.dump());
    merges.emplace(std::pair(*first, *second), Merge{merges.size(), *result});
  }
}

Tokens Tokenizer::encode(std::string_view text) const {
  Pieces words{text};
  for (const std::string &pattern : patterns)
    words = cutIntoMatches(words, pattern);
  Tokens tokens;
  for (std::string_view word : words)
    appendWord(word, tokens);
  return tokens;
}

void Tokenizer::appendWord(std::string_view word, Tokens &tokens) const {
  // By the position of their first byte. A byte that the vocabulary lacks is dropped.
  std::map<size_t, Token> parts;
  for (char byte : word)
    if (std::optional<Token> token = find({byte}))
      parts.emplace(parts.size(), *token);

  auto findMerge = [&](auto left) -> const Merge * {
    if (left == parts.end() || std::next(left) == parts.end())
      return nullptr;
    auto found = merges.find({left->second, std::next(left)->second});
    return found == merges.end() ? nullptr : &found->second;
  };
  std::set<std::pair<size_t, size_t>> ranksAndPositions;
  auto propose = [&](auto left) {
    if (const Merge *merge = findMerge(left))
      ranksAndPositions.emplace(merge->rank, left->first);
  };
  for (auto part = parts.begin(); part != parts.end(); ++part)
    propose(part);

  while (!ranksAndPositions.empty()) {
    auto [rank, position] = ranksAndPositions.extract(ranksAndPositions.begin()).value();
    auto left = parts.find(position);
    const Merge *merge = findMerge(left);
    if (!merge || merge->rank != rank)
      continue; // An earlier merge took one of the pair.
    left->second = merge->result;
    parts.erase(std::next(left));
    propose(left);
    if (left != parts.begin())
      propose(std::prev(left));
  }
  for (auto [position, token] : parts)
    tokens.push_back(token);
}
