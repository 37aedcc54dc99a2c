#ifndef INGOT_RUNTIME_BASE_POOL_H
#define INGOT_RUNTIME_BASE_POOL_H

#include "runtime/base/FloatMode.h"
#include "runtime/include/ingot.h"

namespace ingot::runtime {

/// Checks a thread count that a caller gave, and replaces 0 by what the machine offers.
ingot_status resolveThreads(int &threads);

/// Calls `task(i)` for each `i` below `count`; on the caller's thread if `pool` is null.
template <typename Task>
void runOn(ingot_pool *pool, int count, Task task) {
  if (pool && count > 1) {
    auto call = [](void *held, int i) {
      StandardFloatMode mode;
      (*static_cast<Task *>(held))(i);
    };
    pool->run(pool, count, call, &task);
    return;
  }
  for (int i = 0; i < count; ++i)
    task(i);
}

} // namespace ingot::runtime

#endif
