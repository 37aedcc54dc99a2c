// Loads, runs, forks and unloads `net` from many threads at once. Every answer must be the first's.

#include "ingot.hpp"
#include "net.h"

#include <array>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace {

using Answer = std::vector<float>;

void require(bool holds, const char *what) {
  if (!holds)
    throw std::logic_error(what);
}

Answer ask(ingot::Context &context) {
  const ingot::Model &model = context.model();
  std::vector<float> data(model.inputs()[0]->bytes / sizeof(float));
  for (size_t i = 0; i < data.size(); ++i)
    data[i] = static_cast<float>(i % 7) - 3;
  Answer y(model.outputs()[0]->bytes / sizeof(float));
  context.run({data}, {y});
  return y;
}

void askOften(const ingot::Model &model, const Answer &expected, int times) {
  ingot::Context context(model);
  for (int i = 0; i < times; ++i)
    require(ask(context) == expected, "an answer differs");
}

void onThreads(size_t count, auto work) {
  std::vector<std::jthread> threads(count);
  for (std::jthread &thread : threads)
    thread = std::jthread(work);
}

/// Open files, and mappings of the weights.
std::array<ptrdiff_t, 2> countResources() {
  ptrdiff_t mappings = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    mappings += line.ends_with(".weights");
  return {std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}), mappings};
}

void loadInALoop(const Answer &expected) {
  auto before = countResources();
  onThreads(4, [&] {
    for (int i = 0; i < 50; ++i)
      askOften(ingot::Model(net_program(), {.threads = 1 + i % 3}), expected, i % 2);
  });
  require(countResources() == before, "a file or a mapping is left");
}

void shareAPool(const Answer &expected) {
  ingot_pool *pool = nullptr;
  ingot::check(ingot_pool_create(3, &pool));
  onThreads(4, [&] {
    askOften(ingot::Model(net_program(), {.threads = 3, .pool = pool}), expected, 30);
  });
  ingot_pool_destroy(pool);
}

/// The child has none of the pool's threads, which may have been in the middle of a kernel.
void forkWhileRunning(const Answer &expected) {
  std::optional<ingot::Context> context(ingot::Model(net_program(), {.threads = 2}));
  std::optional<ingot::Context> other(context->model());
  std::vector<float> data(context->model().inputs()[0]->bytes / sizeof(float)), y = expected;
  std::atomic<bool> hasRun = false;
  // It allocates nothing, since a sanitizer's allocator may not survive the fork otherwise.
  std::jthread busy([&](const std::stop_token &stop) {
    for (; !stop.stop_requested(); hasRun = true)
      other->run({data}, {y});
  });
  while (!hasRun)
    std::this_thread::yield();
  for (int i = 0; i < 20; ++i) {
    if (fork() == 0) {
      bool isRight = ask(*context) == expected;
      context.reset();
      other.reset();
      _exit(isRight ? 0 : 1);
    }
    int status = 1;
    require(wait(&status) > 0 && status == 0, "a child failed");
  }
}

} // namespace

int main() {
  ingot::Model model(net_program(), {.threads = 2});
  ingot::Context context(model);
  const Answer expected = ask(context);
  onThreads(16, [&] { askOften(model, expected, 30); });
  loadInALoop(expected);
  shareAPool(expected);
  forkWhileRunning(expected);
  for (float value : expected)
    std::cout << std::setprecision(9) << value << "\n";
}
