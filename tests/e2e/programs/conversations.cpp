// Many conversations with a small decoder through ingot.hpp. Prints the last token's logits.

#include "ingot.hpp"
#include "net.h"

#include <cstdio>
#include <cstdlib>
#include <thread>

constexpr int64_t vocabulary = 272, capacity = 24;

static void expect(bool holds, int line = __builtin_LINE()) {
  if (!holds)
    std::exit(std::fprintf(stderr, "line %d: %s\n", line, ingot_last_error()));
}

static ingot_status statusOf(auto attempt) {
  try {
    attempt();
    return INGOT_OK;
  } catch (const ingot::Error &error) {
    return error.status();
  }
}

/// Reads one token at a time until the cache has `length`.
static std::vector<float> readUpTo(ingot::Context &context, ingot::State &state, int64_t length) {
  std::vector<float> logits(vocabulary);
  for (int64_t past = state.length(); past < length; ++past) {
    const int64_t token[] = {11 * past};
    const std::vector<int64_t> mask(past + 1, 1);
    const ingot::Input inputs[] = {{token, {1, 1}}, {mask, {1, past + 1}}};
    expect(context.outputShapes(inputs, &state)[0].sizes[2] == past + 1);
    if (past % 2 == 0)
      context.run({inputs[0], inputs[1]}, {logits}, {.state = &state});
    else
      context.run({inputs[0], inputs[1]}, {{}, logits, {}}, {.state = &state});
  }
  return logits;
}

/// Through the caller's memory, one cache at a time.
static void transfer(const ingot::State &from, ingot::State &to) {
  for (const char *name : {"present.key", "present.value"}) {
    std::vector<float> elements(from.shape(name).count());
    from.read(name, elements);
    to.write(name, elements, from.shape(name));
    to.write(name, elements);
    elements.push_back(0);
    expect(statusOf([&] { from.read(name, elements); }) == INGOT_ERROR_ARGUMENT);
  }
}

int main() {
  ingot::Model model(net_program(), {.threads = 2});
  ingot::Context context(model);
  ingot::State prompt(model), shared = prompt;
  readUpTo(context, prompt, 9);
  shared.truncate(5);
  expect(prompt.length() == 5);

  std::vector<ingot::State> states{prompt.clone(), prompt.clone(), prompt.clone(),
                                   ingot::State(model), ingot::State(model)};
  states[1].reset();
  transfer(ingot::State(model), states[2]);
  states[3].restore(prompt.save());
  transfer(prompt, states[4]);
  expect(states[1].length() == 0 && states[2].length() == 0 && states[4].save() == prompt.save());

  std::vector<std::vector<float>> results(states.size());
  std::vector<std::thread> threads;
  for (size_t i = 0; i < states.size(); ++i)
    threads.emplace_back([&, i] {
      ingot::Context own(model);
      results[i] = readUpTo(own, states[i], capacity);
    });
  for (std::thread &thread : threads)
    thread.join();

  expect(prompt.length() == 5);
  expect(statusOf([&] { readUpTo(context, states[0], capacity + 1); }) == INGOT_ERROR_FULL);
  expect(statusOf([&] { prompt.restore({}); }) != INGOT_OK);
  expect(std::ranges::count(results, readUpTo(context, prompt, capacity)) == std::ssize(results));
  for (float logit : results[0])
    std::printf("%.9g\n", logit);
}
