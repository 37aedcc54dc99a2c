#include "Decoder.h"

#include <numeric>

/// The greatest length of a [1, length] input, in any variant.
static size_t findLongest(const ingot::Model &model, const char *name) {
  ptrdiff_t input = ingot_find_input(model.program(), name);
  if (input < 0)
    throw std::runtime_error(std::string("the model has no input '") + name + "'");
  int64_t most = 0;
  for (size_t variant = 0; variant < ingot_variant_count(model.program()); ++variant)
    most = std::max(most, model.inputRange(input, 1, variant).most);
  return most;
}

static size_t countLogits(const ingot::Model &model) {
  const ingot_tensor_info *logits =
      ingot_output(model.program(), ingot_find_output(model.program(), "logits"));
  if (!logits)
    throw std::runtime_error("the model has no output 'logits'");
  return logits->shape[logits->rank - 1];
}

Decoder::Decoder(const ingot::Model &model)
    : context(model), state(model), longestPart(findLongest(model, "input_ids")),
      mask(findLongest(model, "attention_mask"), 1), positions(mask.size()),
      logits(countLogits(model)) {
  std::iota(positions.begin(), positions.end(), 0);
}

std::span<const float> Decoder::predict(std::span<const Token> tokens) {
  if (tokens.empty() || tokens.size() > capacity())
    throw std::length_error("the model takes 1 to " + std::to_string(capacity()) + " tokens");
  // The last token is read in any case, since the scores come from its run.
  held.erase(std::ranges::mismatch(held, tokens.first(tokens.size() - 1)).in1, held.end());
  state.truncate(std::ssize(held));
  while (held.size() < tokens.size())
    read(tokens.subspan(held.size(), std::min(longestPart, tokens.size() - held.size())));
  return logits;
}

void Decoder::read(std::span<const Token> part) {
  auto asRow = [](std::span<const int64_t> row) { return ingot::Input(row, {1, std::ssize(row)}); };
  std::vector<ingot::Input> inputs;
  for (const ingot_tensor_info *info : context.model().inputs()) {
    std::string name = info->name;
    if (name == "input_ids")
      inputs.push_back(asRow(part));
    else if (name == "attention_mask")
      inputs.push_back(asRow(std::span(mask).first(held.size() + part.size())));
    else if (name == "position_ids")
      inputs.push_back(asRow(std::span(positions).subspan(held.size(), part.size())));
    else
      throw std::runtime_error("there is no value for the model's input '" + name + "'");
  }
  const ingot::Output outputs[] = {logits};
  context.run(inputs, outputs, {.state = &state});
  held.insert(held.end(), part.begin(), part.end());
}
