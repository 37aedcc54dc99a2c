#include "runtime/base/Pool.h"

#include "runtime/base/Cpu.h"
#include "runtime/base/Support.h"

#include <atomic>
#include <climits>
#include <csignal>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace ingot::runtime {
namespace {

/// Long enough to bridge the gap between two kernels, and short enough to leave an idle service's
/// cores alone: a few hundred microseconds.
constexpr int spinsBeforeSleep = 8192;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb"); // `yield` takes no time on most cores.
#endif
}

/// The caller always works too, and waits only for tasks that a worker has begun. So a run never
/// waits for a sleeping or descheduled worker to start, and still ends after `fork`.
class Pool : public ingot_pool {
public:
  Pool() : ingot_pool{&dispatch} {}
  Pool(const Pool &) = delete;
  Pool &operator=(const Pool &) = delete;

  ingot_status initialize(int threads) {
    if (ingot_status status = resolveThreads(threads))
      return status;
    if (!workers.allocate(threads - 1))
      return outOfMemory();
    // Workers inherit this mask, which keeps the host's signals on the host's threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (started < threads - 1 && pthread_create(&workers[started], nullptr, work, this) == 0)
      ++started;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (started < threads - 1)
      return fail(INGOT_ERROR_RESOURCE, "cannot start %d threads", threads);
    return INGOT_OK;
  }

  ~Pool() {
    stopping = true;
    wake();
    if (getpid() == process)
      for (int i = 0; i < started; ++i)
        pthread_join(workers[i], nullptr);
  }

private:
  static void dispatch(ingot_pool *pool, int count, void (*task)(void *, int), void *argument) {
    auto &self = static_cast<Pool &>(*pool);
    // When contexts run at once the cores are full already, so the later ones work alone.
    if (count < 2 || self.busy.exchange(true, std::memory_order_acquire)) {
      for (int i = 0; i < count; ++i)
        task(argument, i);
      return;
    }
    self.task = task;
    self.argument = argument;
    self.unfinished.store(count - 1, std::memory_order_relaxed);
    self.unclaimed = count - 1;
    if (self.sleepers > 0)
      self.wake();

    task(argument, 0);
    while (self.runOne()) {
    }
    for (int spins = 0; self.unfinished.load(std::memory_order_acquire) > 0;) {
      if (spins < spinsBeforeSleep) {
        ++spins;
        relax();
      } else {
        sched_yield();
      }
    }
    self.busy.store(false, std::memory_order_release);
  }

  bool runOne() {
    int number = unclaimed.load(std::memory_order_relaxed);
    while (number > 0) {
      if (unclaimed.compare_exchange_weak(number, number - 1)) {
        task(argument, number);
        unfinished.fetch_sub(1, std::memory_order_release);
        return true;
      }
    }
    return false;
  }

  void wake() {
    ++epoch;
    syscall(SYS_futex, &epoch, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
  }

  void sleep() {
    ++sleepers;
    uint32_t seen = epoch;
    if (unclaimed == 0 && !stopping)
      syscall(SYS_futex, &epoch, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
    --sleepers;
  }

  static void *work(void *pool) {
    auto &self = *static_cast<Pool *>(pool);
    for (int spins = 0; !self.stopping.load(std::memory_order_relaxed);) {
      if (self.runOne()) {
        spins = 0;
      } else if (++spins < spinsBeforeSleep) {
        relax();
      } else {
        self.sleep();
        spins = 0;
      }
    }
    return nullptr;
  }

  Array<pthread_t> workers;
  int started = 0;
  pid_t process = getpid();
  std::atomic<bool> busy = false, stopping = false;
  std::atomic<int> sleepers = 0, unclaimed = 0, unfinished = 0;
  std::atomic<uint32_t> epoch = 0;
  // Stable while any task is unfinished.
  void (*task)(void *, int) = nullptr;
  void *argument = nullptr;
};

} // namespace

ingot_status resolveThreads(int &threads) {
  constexpr int maxThreads = 1024;
  if (threads < 0 || threads > maxThreads)
    return fail(INGOT_ERROR_ARGUMENT, "threads is %d, but must be from 0 to %d", threads,
                maxThreads);
  if (threads == 0)
    threads = availableThreads();
  return INGOT_OK;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

INGOT_SHARED ingot_status ingot_pool_create(int threads, ingot_pool **pool) {
  return create<Pool>(pool, threads);
}

INGOT_SHARED void ingot_pool_destroy(ingot_pool *pool) { destroy(static_cast<Pool *>(pool)); }
