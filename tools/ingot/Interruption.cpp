#include "tools/ingot/Interruption.h"

#include "compiler/io/Files.h"
#include "tools/ingot/Progress.h"

#include "llvm/Support/Errno.h"

#include <csignal>
#include <semaphore.h>

namespace ingot {

namespace {

std::mutex terminalLock, folderLock;
bool isLineShown = false;
sem_t interrupted;
volatile std::sig_atomic_t receivedSignal = 0;

void hideLine() {
  if (std::exchange(isLineShown, false))
    llvm::errs() << "\r\033[K";
}

[[noreturn]] void endBySignal() {
  std::scoped_lock all(folderLock, terminalLock);
  hideLine();
  TemporaryDirectory::removeAll();
  // A shell that sees the signal stops its script too.
  std::raise(receivedSignal);
  std::_Exit(128 + receivedSignal);
}

void cleanUpWhenInterrupted() {
  sem_init(&interrupted, 0, 0);
  struct sigaction action{};
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  action.sa_handler = [](int number) {
    receivedSignal = number;
    sem_post(&interrupted);
  };
  for (int number : {SIGINT, SIGTERM})
    sigaction(number, &action, nullptr);
  std::thread([] {
    llvm::sys::RetryAfterSignal(-1, sem_wait, &interrupted);
    endBySignal();
  }).detach();
}

} // namespace

CompileProgress::CompileProgress(bool isShown, double tuningSeconds)
    : tuningSeconds(tuningSeconds), writing(folderLock, std::defer_lock) {
  static std::once_flag installed;
  std::call_once(installed, cleanUpWhenInterrupted);
  if (isShown)
    ticker = std::thread([this] { tick(); });
}

CompileProgress::~CompileProgress() {
  interject([&] { hasEnded = true; });
  ending.notify_one();
  if (ticker.joinable())
    ticker.join();
  writing = {};
  if (receivedSignal)
    endBySignal();
}

void CompileProgress::begin(StringRef name) {
  writing = {};
  if (name == "link")
    writing = std::unique_lock(folderLock);
  std::scoped_lock lock(terminalLock);
  step = name;
  if (isLineShown)
    draw();
}

void CompileProgress::interject(function_ref<void()> print) {
  std::scoped_lock lock(terminalLock);
  hideLine();
  print();
}

void CompileProgress::draw() {
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::string task =
      tuningSeconds > 0 ? "tuning " + formatBar(elapsed.count() / tuningSeconds) : "compiling";
  llvm::errs() << llvm::formatv("\r\033[K{0}: {1} ({2:f1} s)", task, step, elapsed.count()).str();
  isLineShown = true;
}

void CompileProgress::tick() {
  constexpr std::chrono::milliseconds interval(300);
  std::unique_lock lock(terminalLock);
  while (!ending.wait_for(lock, interval, [&] { return hasEnded; }))
    draw();
}

} // namespace ingot
