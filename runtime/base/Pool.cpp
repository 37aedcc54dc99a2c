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

/// How long a thread spins before it sleeps. That bridges the gap between two kernels, and leaves
/// an idle service's cores alone.
constexpr double patientSeconds = 300e-6;
/// Where CPU time is rationed, a spinning thread uses up what working threads need.
constexpr double sparingSeconds = 15e-6;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb"); // `yield` takes no time on most cores.
#endif
}

/// Whether `isDone` came to hold within `seconds`. A pause takes 10 to 150 cycles, by the CPU.
template <typename Condition>
bool spinUntil(double seconds, Condition isDone) {
  constexpr int spinsBetweenClocks = 32;
  for (double deadline = 0;;) {
    for (int spin = 0; spin < spinsBetweenClocks; ++spin, relax())
      if (isDone())
        return true;
    if (deadline == 0)
      deadline = now() + seconds;
    else if (now() > deadline)
      return false;
  }
}

/// Wakes the sleepers, or sleeps as one, of the kinds in `mask`.
void futex(std::atomic<uint32_t> &word, int operation, uint32_t value, uint32_t mask = ~0U) {
  syscall(SYS_futex, &word, operation | FUTEX_PRIVATE_FLAG, value, nullptr, nullptr, mask);
}

/// Thread `i` is offered task `i` of every job, so it finds that part of the data in its cache. It
/// watches a cache line of its own, so a job costs a few transfers for each thread.
///
/// The caller always works too, and waits only for tasks that a worker has begun. So a run never
/// waits for a sleeping or descheduled worker to start, and still ends after `fork`.
class Pool : public ingot_pool {
public:
  Pool() : ingot_pool{&dispatch} {}
  Pool(const Pool &) = delete;
  Pool &operator=(const Pool &) = delete;

  ingot_status initialize(int wanted) {
    if (ingot_status status = resolveThreads(wanted))
      return status;
    if (!workers.allocate(wanted))
      return outOfMemory();
    Cores cores = countCores();
    spinSeconds =
        std::max<long>(wanted, cores.allowed) > cores.usable() ? sparingSeconds : patientSeconds;
    // Workers inherit this mask, which keeps the host's signals on the host's threads.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (; threads < wanted; ++threads) {
      workers[threads].pool = this;
      if (pthread_create(&workers[threads].thread, nullptr, work, &workers[threads]) != 0)
        break;
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return threads < wanted ? fail(INGOT_ERROR_RESOURCE, "cannot start %d threads", wanted)
                            : INGOT_OK;
  }

  ~Pool() {
    for (Worker &worker : workers)
      worker.state = Dismissed;
    wake(threads);
    if (getpid() == process)
      for (int i = 1; i < threads; ++i)
        pthread_join(workers[i].thread, nullptr);
  }

private:
  /// A worker is `Awaited` if the caller sleeps until it has finished.
  enum State : uint8_t { Idle, Offered, Running, Awaited, Dismissed };

  struct Job {
    void (*task)(void *, int);
    void *argument;
    int count;
  };

  struct alignas(cacheLine) Worker {
    bool change(uint32_t from, State to) { return state.compare_exchange_strong(from, to); }
    bool isIdle() const { return state.load(std::memory_order_acquire) == Idle; }

    std::atomic<uint32_t> state = Idle;
    Job job{};
    Pool *pool = nullptr;
    pthread_t thread{};
  };

  static void dispatch(ingot_pool *pool, int count, void (*task)(void *, int), void *argument) {
    auto &self = static_cast<Pool &>(*pool);
    // When contexts run at once the cores are full already, so the later ones work alone.
    if (count < 2 || self.busy.exchange(true, std::memory_order_acquire)) {
      for (int i = 0; i < count; ++i)
        task(argument, i);
      return;
    }
    self.share({task, argument, count});
    self.busy.store(false, std::memory_order_release);
  }

  void share(const Job &job) {
    int used = std::min(job.count, threads);
    for (int i = 1; i < used; ++i) {
      workers[i].job = job;
      workers[i].state.store(Offered, std::memory_order_release);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (sleepers > 0)
      wake(used);

    runTasks(job, 0);
    for (int i = 1; i < used; ++i)
      if (workers[i].state.load(std::memory_order_relaxed) == Offered &&
          workers[i].change(Offered, Idle))
        runTasks(job, i);
    for (int i = 1; i < used; ++i)
      await(workers[i]);
  }

  void runTasks(const Job &job, int thread) const {
    for (int i = thread; i < job.count; i += threads)
      job.task(job.argument, i);
  }

  void await(Worker &worker) const {
    if (!spinUntil(spinSeconds, [&] { return worker.isIdle(); }))
      for (worker.change(Running, Awaited); !worker.isIdle();)
        futex(worker.state, FUTEX_WAIT_BITSET, Awaited);
  }

  /// The first `count` threads.
  void wake(int count) {
    ++epoch;
    futex(epoch, FUTEX_WAKE_BITSET, INT_MAX, count < 32 ? (1U << count) - 1 : ~0U);
  }

  void sleep(const Worker &worker, int number) {
    ++sleepers;
    if (uint32_t seen = epoch; worker.state == Idle)
      futex(epoch, FUTEX_WAIT_BITSET, seen, 1U << std::min(number, 31));
    --sleepers;
  }

  static void *work(void *held) {
    auto &worker = *static_cast<Worker *>(held);
    Pool &pool = *worker.pool;
    auto number = static_cast<int>(&worker - pool.workers.begin());
    while (worker.state != Dismissed) {
      if (!spinUntil(pool.spinSeconds, [&] { return !worker.isIdle(); })) {
        pool.sleep(worker, number);
      } else if (worker.change(Offered, Running)) {
        pool.runTasks(worker.job, number);
        if (worker.state.exchange(Idle) == Awaited)
          futex(worker.state, FUTEX_WAKE_BITSET, 1);
      }
    }
    return nullptr;
  }

  /// The first stands for the caller.
  Array<Worker> workers;
  int threads = 1;
  double spinSeconds = 0;
  pid_t process = getpid();
  alignas(cacheLine) std::atomic<bool> busy = false;
  std::atomic<int> sleepers = 0;
  std::atomic<uint32_t> epoch = 0;
};

} // namespace

ingot_status resolveThreads(int &threads) {
  constexpr int maxThreads = 1024;
  if (threads < 0 || threads > maxThreads)
    return fail(INGOT_ERROR_ARGUMENT, "threads is %d, but must be from 0 to %d", threads,
                maxThreads);
  if (threads == 0)
    threads = static_cast<int>(countCores().usable());
  return INGOT_OK;
}

} // namespace ingot::runtime

using namespace ingot::runtime;

INGOT_SHARED ingot_status ingot_pool_create(int threads, ingot_pool **pool) {
  return create<Pool>(pool, threads);
}

INGOT_SHARED void ingot_pool_destroy(ingot_pool *pool) { destroy(static_cast<Pool *>(pool)); }
