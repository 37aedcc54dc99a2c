#include "Conversation.h"

Conversation::Conversation(const Tokenizer &tokenizer, const std::string &instructions)
    : tokenizer(tokenizer), startMarker(tokenizer.marker("<|im_start|>")),
      endMarker(tokenizer.marker("<|im_end|>")) {
  openMessage("system", instructions);
  closeMessage();
}

void Conversation::ask(const std::string &message) {
  starts.push_back(all.size());
  openMessage("user", message);
  closeMessage();
  openMessage("assistant", "");
}

bool Conversation::extendAnswer(Token token) {
  if (token == endMarker)
    return false;
  all.push_back(token);
  return true;
}

void Conversation::withdraw() {
  all.resize(starts.back());
  starts.pop_back();
}

bool Conversation::canFit(size_t most) const {
  return starts.front() + (all.size() - starts.back()) <= most;
}

void Conversation::shorten(size_t most) {
  while (all.size() > most && starts.size() > 1) {
    size_t length = starts[1] - starts[0];
    all.erase(all.begin() + starts[0], all.begin() + starts[1]);
    starts.pop_front();
    for (size_t &start : starts)
      start -= length;
  }
}

void Conversation::clear() {
  while (!starts.empty())
    withdraw();
}

void Conversation::openMessage(const std::string &role, const std::string &text) {
  all.push_back(startMarker);
  append(role + "\n" + text);
}

void Conversation::closeMessage() {
  all.push_back(endMarker);
  append("\n");
}

void Conversation::append(const std::string &text) {
  Tokens tokens = tokenizer.encode(text);
  all.insert(all.end(), tokens.begin(), tokens.end());
}
