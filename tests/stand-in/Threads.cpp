// Each thread of a block is a fiber, which runs until it ends or must wait for others.

#include "tests/stand-in/StandIn.h"

#include "tests/stand-in/Builtins.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <ucontext.h>

StandInPosition blockIdx, threadIdx;

namespace {

constexpr unsigned warpSize = 32;
constexpr size_t stackBytes = size_t{256} << 10;

enum class State : uint8_t { Ready, AtBarrier, AtShuffle, Done };

/// For `__builtin_setjmp`. `swapcontext` would make a system call at each switch.
using Registers = std::array<void *, 5>;

[[gnu::noinline, noreturn]] void jumpTo(Registers &next) { __builtin_longjmp(next.data(), 1); }

[[gnu::noinline]] void switchTo(Registers &next, Registers &own) {
  if (__builtin_setjmp(own.data()) == 0)
    jumpTo(next);
}

struct Fiber {
  /// It starts from `entry`, and goes on from `registers`.
  ucontext_t entry{};
  Registers registers{};
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(stackBytes);
  State state = State::Done;
  unsigned members = 0;
  int distance = 0;
  unsigned long long sent = 0, received = 0;
};

std::array<std::unique_ptr<Fiber>, 1024> fibers;
Registers scheduler;
const std::function<void()> *currentKernel = nullptr;

void suspend(State state) {
  fibers[threadIdx.x]->state = state;
  switchTo(scheduler, fibers[threadIdx.x]->registers);
}

[[noreturn]] void runKernels() {
  for (;;) {
    (*currentKernel)();
    suspend(State::Done);
  }
}

void prepare(std::unique_ptr<Fiber> &fiber) {
  if (!fiber || fiber->state != State::Done) {
    fiber = std::make_unique<Fiber>();
    getcontext(&fiber->entry);
    fiber->entry.uc_stack = {fiber->stack.get(), 0, stackBytes};
    makecontext(&fiber->entry, runKernels, 0);
  }
  fiber->state = State::Ready;
}

[[gnu::noinline]] void resume(Fiber &fiber) {
  if (__builtin_setjmp(scheduler.data()) != 0)
    return;
  if (!fiber.registers[0])
    setcontext(&fiber.entry);
  jumpTo(fiber.registers);
}

/// Whether all the threads that `thread` names have come to the same shuffle, its source included.
bool canShuffle(unsigned thread, unsigned threads) {
  const Fiber &own = *fibers[thread];
  auto names = [&](unsigned other) { return own.members >> other % warpSize & 1; };
  if (own.state != State::AtShuffle || !names(thread) || !names(thread ^ own.distance))
    return false;
  unsigned first = thread / warpSize * warpSize;
  for (unsigned other = first; other < first + warpSize; ++other)
    if (names(other) && (other >= threads || fibers[other]->state != State::AtShuffle ||
                         fibers[other]->members != own.members))
      return false;
  return true;
}

/// The threads that can go on; none if all have ended or are stuck.
std::vector<unsigned> release(unsigned threads) {
  std::vector<unsigned> ready;
  for (unsigned thread = 0; thread < threads; ++thread) {
    if (!canShuffle(thread, threads))
      continue;
    fibers[thread]->received = fibers[thread ^ fibers[thread]->distance]->sent;
    ready.push_back(thread);
  }
  if (std::all_of(fibers.begin(), fibers.begin() + threads,
                  [](const auto &fiber) { return fiber->state == State::AtBarrier; })) {
    ready.resize(threads);
    std::iota(ready.begin(), ready.end(), 0);
  }
  return ready;
}

} // namespace

void __syncthreads() { suspend(State::AtBarrier); }

unsigned long long standInShuffle(unsigned members, unsigned long long bits, int distance) {
  Fiber &own = *fibers[threadIdx.x];
  own.members = members;
  own.distance = distance;
  own.sent = bits;
  suspend(State::AtShuffle);
  return own.received;
}

CUresult standin::runGrid(unsigned blocks, unsigned threads, const std::function<void()> &kernel) {
  // The same orders in every process, so that a failure repeats.
  static std::minstd_rand random(CUDA_VERSION);
  auto sequence = [](unsigned count) {
    std::vector<unsigned> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  };
  currentKernel = &kernel;
  std::vector<unsigned> order = sequence(blocks);
  std::ranges::shuffle(order, random);
  for (unsigned block : order) {
    blockIdx.x = block;
    std::for_each_n(fibers.begin(), threads, prepare);
    for (std::vector<unsigned> ready = sequence(threads); !ready.empty();
         ready = release(threads)) {
      std::ranges::shuffle(ready, random);
      for (unsigned thread : ready) {
        threadIdx.x = thread;
        resume(*fibers[thread]);
      }
    }
    if (std::any_of(fibers.begin(), fibers.begin() + threads,
                    [](const auto &fiber) { return fiber->state != State::Done; }))
      return refuse(CUDA_ERROR_LAUNCH_FAILED, "not all threads come to a barrier or a shuffle");
  }
  return CUDA_SUCCESS;
}
