// The messages so far, as the tokens of the ChatML template that SmolLM2 was trained on:
//
//   <|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n

#ifndef INGOT_EXAMPLES_CHAT_CONVERSATION_H
#define INGOT_EXAMPLES_CHAT_CONVERSATION_H

#include "Tokenizer.h"

#include <deque>

class Conversation {
public:
  Conversation(const Tokenizer &tokenizer, const std::string &instructions);

  const Tokens &tokens() const { return all; }

  /// Adds the user's message, and begins the answer.
  void ask(const std::string &message);
  /// Adds a token to the answer, unless it is the one that ends it.
  bool extendAnswer(Token token);
  void endAnswer() { closeMessage(); }
  /// Takes back the latest `ask`.
  void withdraw();

  /// Whether the latest exchange fits in `most` tokens, if all the earlier ones are forgotten.
  bool canFit(size_t most) const;
  /// Forgets the oldest exchanges, but never the latest, until at most `most` tokens are left.
  void shorten(size_t most);
  void clear();

private:
  void openMessage(const std::string &role, const std::string &text);
  void closeMessage();
  void append(const std::string &text);

  const Tokenizer &tokenizer;
  Token startMarker, endMarker;
  Tokens all;
  /// Where each exchange begins. The instructions come before the first.
  std::deque<size_t> starts;
};

#endif
