// What a long compile shows on a terminal, and how Ctrl-C ends it.

#ifndef INGOT_TOOLS_INGOT_INTERRUPTION_H
#define INGOT_TOOLS_INGOT_INTERRUPTION_H

#include "ops/base/Support.h"

#include <condition_variable>
#include <thread>

namespace ingot {

/// One line on standard error with the step and the time so far, once a compile has taken long
/// enough to wonder about. From the first one on, SIGINT and SIGTERM end the program once its
/// temporary folders are gone. A second signal ends it at once.
class CompileProgress {
public:
  /// With the seconds that tuning may take, the line is a bar.
  explicit CompileProgress(bool isShown, double tuningSeconds = 0);
  CompileProgress(const CompileProgress &) = delete;
  CompileProgress &operator=(const CompileProgress &) = delete;
  ~CompileProgress();

  /// An interruption waits for the end of the step `link`, which writes the artifact's folder.
  void begin(StringRef name);
  /// Runs `print` with the line out of the way.
  void interject(function_ref<void()> print);

private:
  void draw();
  void tick();

  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  double tuningSeconds;
  std::string step = "read";
  bool hasEnded = false;
  std::condition_variable ending;
  std::unique_lock<std::mutex> writing;
  std::thread ticker;
};

} // namespace ingot

#endif
