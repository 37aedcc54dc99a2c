#ifndef INGOT_EXAMPLES_SERVER_CONTEXTPOOL_H
#define INGOT_EXAMPLES_SERVER_CONTEXTPOOL_H

#include "ingot.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

/// A fixed number of contexts, which bounds the memory and the cores that requests use.
class ContextPool {
public:
  ContextPool(const ingot::Model &model, size_t count) {
    for (size_t i = 0; i < count; ++i)
      idle.push_back(&contexts.emplace_back(model));
  }

  /// Waits for a free context, which is the caller's while the result lives.
  auto borrow() {
    auto giveBack = [this](ingot::Context *context) {
      std::scoped_lock lock(mutex);
      idle.push_back(context);
      freed.notify_one();
    };
    std::unique_lock lock(mutex);
    freed.wait(lock, [&] { return !idle.empty(); });
    ingot::Context *context = idle.back();
    idle.pop_back();
    return std::unique_ptr<ingot::Context, decltype(giveBack)>(context, giveBack);
  }

private:
  std::deque<ingot::Context> contexts;
  std::vector<ingot::Context *> idle;
  std::mutex mutex;
  std::condition_variable freed;
};

#endif
