// Overrules the cost models where another answer is faster on this machine.
//
// A trial compiles the whole model with another answer to every question of one topic, and times
// each kernel in its place. So the number of trials does not grow with the model.

#ifndef INGOT_COMPILER_TUNE_TUNER_H
#define INGOT_COMPILER_TUNE_TUNER_H

#include "compiler/host/Load.h"

#include <chrono>

namespace ingot {

class Tuner {
public:
  /// `job` is yet to be prepared. The `seconds` count from now.
  Tuner(Job &job, const RunOptions &options, double seconds);

  /// Once the job is prepared. `path` always holds the best that has been found so far.
  Error run(StringRef path);

  struct Summary {
    double defaultMs = 0, tunedMs = 0;
    size_t trials = 0, decisions = 0;
    bool ranOutOfTime = false;
  };
  const Summary &summary() const { return found; }

private:
  struct Choice {
    Topic topic;
    SmallVector<std::string> answers;
    llvm::StringSet<> nodes;
  };
  using Answers = std::map<std::string, std::string>;

  /// The model, compiled with some answers.
  struct Candidate {
    Answers answers;
    /// By subject, the questions that its compile asked.
    std::map<std::string, Choice> choices;
    std::optional<TemporaryDirectory> directory;
    std::unique_ptr<LoadedModel> model;
  };

  /// The least time of each kernel, in milliseconds.
  struct Profile {
    double total() const;
    /// That of the kernels which compute any of `nodes`.
    double timeOf(const llvm::StringSet<> &nodes) const;

    std::vector<double> times;
    llvm::StringMap<SmallVector<size_t>> kernelsOfNode;
  };

  double secondsLeft() const;
  Error start();
  Expected<Candidate> compile(Answers answers);
  Error measure(LoadedModel &model, Profile &profile);
  /// Times the best so far and `other` by turns.
  Expected<std::array<Profile, 2>> race(Candidate &other);
  /// Leaves at least `spared` seconds for later topics.
  Error tuneTopic(Topic topic, double spared);
  /// Keeps `answers` if the whole model is faster with them.
  Error confirm(Answers answers);
  Error save(const Answers &answers) const;

  Job &job;
  RunOptions options;
  double seconds;
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  std::string output;
  /// Of the compile that is under way.
  std::map<std::string, Choice> asked;
  /// For each variant that is timed.
  std::vector<NamedTensors> inputs;
  Candidate best;
  double trialSeconds = 0;
  Summary found;
};

} // namespace ingot

#endif
