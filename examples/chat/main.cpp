// Talks with a compiled language model. docs/generation.md has the commands.

#include "Conversation.h"
#include "Decoder.h"
#include "Sampler.h"
#include "model.h"

#include <CLI/CLI.hpp>
#include <climits>
#include <iostream>
#include <unistd.h>

namespace {

struct Options {
  std::string tokenizer = DEFAULT_TOKENIZER;
  std::string instructions = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";
  size_t mostTokens = 512;
  int threads = 0;
  SamplingOptions sampling;
};

void addFlags(CLI::App &app, Options &options) {
  app.add_option("--seed", options.sampling.seed, "By default, a new one each time");
  app.option_defaults()->always_capture_default();
  app.add_option("--temperature", options.sampling.temperature, "0 takes the likeliest token")
      ->check(CLI::Range(0.0, 100.0));
  app.add_option("--top-k", options.sampling.topK, "Draw from this many tokens; 0 means all")
      ->check(CLI::Range(0, INT_MAX));
  app.add_option("--top-p", options.sampling.topP, "Draw from this share of their probability")
      ->check(CLI::Range(0.0, 1.0));
  app.add_option("--max-tokens", options.mostTokens, "The longest answer")
      ->check(CLI::Range(1, INT_MAX));
  app.add_option("--system", options.instructions, "What the model is told first");
  app.add_option("--tokenizer", options.tokenizer, "The model's tokenizer.json");
  app.add_option("--threads", options.threads, "0 means all that are available")
      ->check(CLI::Range(0, 1024));
}

class Chat {
public:
  explicit Chat(const Options &options)
      : mostTokens(options.mostTokens), tokenizer(Tokenizer::load(options.tokenizer)),
        conversation(tokenizer, options.instructions), sampler(options.sampling),
        decoder(ingot::Model(model_program(), {.threads = options.threads})) {}

  void forget() { conversation.clear(); }

  void answer(const std::string &message) {
    conversation.ask(message);
    if (!makeRoom()) {
      conversation.withdraw();
      std::cerr << "[that message does not fit in " << decoder.capacity() << " tokens]\n";
      return;
    }
    for (size_t count = 0; count < mostTokens; ++count) {
      if (!makeRoom()) {
        std::cerr << "[the cache is full, so the answer ends here]\n";
        break;
      }
      Token token = sampler.draw(decoder.predict(conversation.tokens()));
      if (!conversation.extendAnswer(token))
        break;
      std::cout << tokenizer.text(token) << std::flush;
    }
    conversation.endAnswer();
    std::cout << std::endl;
  }

private:
  /// Whether the conversation now fits in the cache.
  bool makeRoom() {
    if (!conversation.canFit(decoder.capacity()))
      return false;
    // What is left has new positions and is read again, so free enough that this is rare.
    if (conversation.tokens().size() > decoder.capacity())
      conversation.shorten(decoder.capacity() / 2);
    return true;
  }

  size_t mostTokens;
  Tokenizer tokenizer;
  Conversation conversation;
  Sampler sampler;
  Decoder decoder;
};

bool readMessage(std::string &message) {
  if (isatty(STDIN_FILENO))
    std::cerr << "> ";
  return static_cast<bool>(std::getline(std::cin, message));
}

} // namespace

int main(int argc, char **argv) {
  Options options;
  CLI::App app("Answers each line of its input. The line /new starts a new conversation.");
  addFlags(app, options);
  CLI11_PARSE(app, argc, argv);
  try {
    Chat chat(options);
    for (std::string message; readMessage(message);) {
      if (message == "/new")
        chat.forget();
      else if (!message.empty())
        chat.answer(message);
    }
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "chat: " << error.what() << "\n";
    return 1;
  }
}
