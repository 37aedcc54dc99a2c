#include "Phonemes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <regex>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

/// In the International Phonetic Alphabet. No shell sees the text.
static std::string pronounce(const std::string &clause, const std::string &language) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0)
    throw std::runtime_error("cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  const char *words[] = {"espeak-ng",      "-q", "--ipa",        "-v",
                         language.c_str(), "--", clause.c_str(), nullptr};
  pid_t child = 0;
  int status =
      posix_spawnp(&child, words[0], &actions, nullptr, const_cast<char **>(words), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::string sounds;
  for (char c = 0; read(ends[0], &c, 1) == 1;)
    sounds += c == '\n' ? ' ' : c;
  close(ends[0]);
  if (status != 0 || waitpid(child, &status, 0) < 0 || status != 0)
    throw std::runtime_error("cannot run espeak-ng");
  sounds.erase(sounds.find_last_not_of(' ') + 1);
  return sounds.erase(0, sounds.find_first_not_of(' '));
}

/// `^` begins a sentence, `$` ends it, and `_` follows every other symbol.
static std::vector<int64_t> numberSounds(const std::string &sounds, const nlohmann::json &numbers) {
  std::vector<int64_t> result;
  std::string marked = "^" + sounds;
  for (size_t at = 0, bytes = 0; at < marked.size(); at += bytes) {
    bytes = std::max(std::countl_one(static_cast<unsigned char>(marked[at])), 1);
    if (auto found = numbers.find(marked.substr(at, bytes)); found != numbers.end())
      result.insert(result.end(),
                    {found->at(0).get<int64_t>(), numbers.at("_").at(0).get<int64_t>()});
  }
  result.push_back(numbers.at("$").at(0));
  return result;
}

std::vector<std::vector<int64_t>> readAloud(const std::string &text,
                                            const nlohmann::json &settings) {
  // espeak-ng drops the marks, from which the voice takes its pauses and its melody.
  const std::regex endOfClause(R"(([,;:.!?])\s)");
  std::vector<std::vector<int64_t>> sentences;
  std::string sounds;
  for (std::string rest = text + " "; !rest.empty();) {
    std::smatch end;
    bool hasMark = std::regex_search(rest, end, endOfClause);
    std::string clause = hasMark ? end.prefix().str() : rest, mark = hasMark ? end.str(1) : "";
    rest = hasMark ? end.suffix().str() : "";
    sounds += pronounce(clause, settings.at("espeak").at("voice")) + mark;
    if (!rest.empty() && mark.find_first_of(".!?") == std::string::npos)
      sounds += ' ';
    else if (!sounds.empty())
      sentences.push_back(numberSounds(std::exchange(sounds, ""), settings.at("phoneme_id_map")));
  }
  return sentences;
}
