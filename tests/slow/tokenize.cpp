// Prints the tokens that the chat example gives each text of a JSON list, and its text back.

#include "Tokenizer.h"

#include <iostream>
#include <nlohmann/json.hpp>

int main(int, char **argv) {
  Tokenizer tokenizer = Tokenizer::load(argv[1]);
  for (const nlohmann::json &text : nlohmann::json::parse(std::cin)) {
    Tokens tokens = tokenizer.encode(text.get<std::string>());
    std::string decoded;
    for (Token token : tokens)
      decoded += tokenizer.text(token);
    std::cout << nlohmann::json{tokens, decoded}.dump(-1, ' ', /*ensure_ascii=*/true,
                                                      nlohmann::json::error_handler_t::replace)
              << "\n";
  }
}
