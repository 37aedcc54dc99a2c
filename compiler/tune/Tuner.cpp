#include "compiler/tune/Tuner.h"

#include "compiler/host/SizeTrials.h"
#include "compiler/host/Timing.h"

#include "llvm/Support/FileSystem.h"

namespace ingot {

/// The runs of each model in a race, and the time for each, unless that is too much of the whole.
constexpr int turns = 4;
constexpr double secondsPerTurn = 0.08, mostTurnsInAll = 300;

Tuner::Tuner(Job &job, const RunOptions &options, double seconds)
    : job(job), options(options), seconds(seconds) {
  job.compiler.tuning.emplace();
  job.compiler.onQuestion = [this](const Question &question) {
    Choice &choice =
        asked.try_emplace(question.subject, Choice{question.topic, question.answers}).first->second;
    choice.nodes.insert_range(getNodeNames(question.loc));
  };
}

double Tuner::secondsLeft() const {
  return seconds - std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

double Tuner::Profile::total() const { return std::accumulate(times.begin(), times.end(), 0.0); }

double Tuner::Profile::timeOf(const llvm::StringSet<> &nodes) const {
  std::set<size_t> kernels;
  for (StringRef node : nodes.keys())
    for (size_t kernel : kernelsOfNode.lookup(printable(node)))
      kernels.insert(kernel);
  double sum = 0;
  for (size_t kernel : kernels)
    sum += times[kernel];
  return sum;
}

Error Tuner::start() {
  best.choices = std::move(asked);
  if (Error error = loadWithInputs(job, options).moveInto(best.model))
    return error;
  job.compiler.tuning->cpu = best.model->manifest()["cpu"];
  inputs.push_back(job.inputs);
  bool timesAll = job.request.inputs.empty() && options.dimensions.empty();
  for (size_t variant = 1; timesAll && variant < job.graphs.size(); ++variant) {
    if (Error error = makeUpInputs(job, *best.model, options.seed, variant,
                                   completeDimensions(mainOf(*job.graphs[variant]), {})))
      return error;
    inputs.push_back(job.inputs);
  }
  double compiling = seconds - secondsLeft();
  Profile profile;
  if (Error error = measure(*best.model, profile))
    return error;
  found.defaultMs = found.tunedMs = profile.total();
  trialSeconds = compiling + 2 * turns * (seconds - secondsLeft() - compiling);
  return Error::success();
}

Expected<Tuner::Candidate> Tuner::compile(Answers answers) {
  Candidate candidate{std::move(answers)};
  if (Error error = TemporaryDirectory::create().moveInto(candidate.directory))
    return error;
  job.compiler.tuning->answers = candidate.answers;
  asked.clear();
  if (Error error =
          job.compiler.compile(listModules(job.graphs), job.weights, candidate.directory->path()))
    return error;
  job.compiler.begin("time");
  candidate.choices = std::move(asked);
  if (Error error =
          LoadedModel::load(candidate.directory->path(), options.threads).moveInto(candidate.model))
    return error;
  return candidate;
}

Error Tuner::measure(LoadedModel &model, Profile &profile) {
  double each =
      std::min(secondsPerTurn, seconds / mostTurnsInAll) / static_cast<double>(inputs.size());
  size_t kernel = 0;
  for (const NamedTensors &given : inputs) {
    job.inputs = given;
    if (Error error = model.bind(given, job.request.inputs))
      return error;
    Expected<Json> steps = timeSteps(job, model, each, options.seed);
    if (!steps)
      return steps.takeError();
    for (const Json &step : *steps) {
      if (kernel == profile.times.size()) {
        profile.times.push_back(HUGE_VAL);
        for (const Json &node : step["nodes"])
          profile.kernelsOfNode[asText(node)].push_back(kernel);
      }
      double &least = profile.times[kernel++];
      least = std::min(least, step["ms"].get<double>());
    }
  }
  return Error::success();
}

Expected<std::array<Tuner::Profile, 2>> Tuner::race(Candidate &other) {
  std::array<Profile, 2> profiles;
  for (int turn = 0; turn < 2 * turns; ++turn)
    if (Error error = measure(*(turn % 2 ? other : best).model, profiles[turn % 2]))
      return error;
  ++found.trials;
  return profiles;
}

Error Tuner::tuneTopic(Topic topic, double spared) {
  // Anything less may be noise.
  constexpr double leastGain = 1.03;
  Answers winners = best.answers;
  std::map<std::string, double> gains;
  for (size_t number = 1;; ++number) {
    Answers tried;
    for (const auto &[subject, choice] : best.choices)
      if (choice.topic == topic && number < choice.answers.size())
        tried[subject] = choice.answers[number];
    if (tried.empty())
      break;
    // One more compile must confirm what this one finds.
    double before = secondsLeft();
    if (before < 2 * trialSeconds + (number > 1 ? spared : 0)) {
      found.ranOutOfTime = true;
      break;
    }
    Answers all = tried;
    all.insert(best.answers.begin(), best.answers.end());
    Expected<Candidate> trial = compile(all);
    if (!trial)
      return trial.takeError();
    Expected<std::array<Profile, 2>> profiles = race(*trial);
    if (!profiles)
      return profiles.takeError();
    for (const auto &[subject, answer] : tried) {
      const llvm::StringSet<> &nodes = best.choices.at(subject).nodes;
      double gain = (*profiles)[0].timeOf(nodes) / (*profiles)[1].timeOf(nodes);
      if (gain > std::max(gains[subject], leastGain)) {
        gains[subject] = gain;
        winners[subject] = answer;
      }
    }
    if (Error error = winners == best.answers ? Error::success() : save(winners))
      return error;
    trialSeconds = before - secondsLeft();
  }
  return winners == best.answers ? Error::success() : confirm(std::move(winners));
}

Error Tuner::confirm(Answers answers) {
  Expected<Candidate> combined = compile(std::move(answers));
  if (!combined)
    return combined.takeError();
  Expected<std::array<Profile, 2>> profiles = race(*combined);
  if (!profiles)
    return profiles.takeError();
  if (double gain = (*profiles)[0].total() / (*profiles)[1].total(); gain > 1) {
    found.tunedMs /= gain;
    std::swap(best, *combined);
    // An answer may have done away with another's question.
    std::erase_if(best.answers,
                  [&](const auto &each) { return !best.choices.contains(each.first); });
  }
  found.decisions = best.answers.size();
  return save(best.answers);
}

Error Tuner::save(const Answers &answers) const {
  return Tuning{job.compiler.tuning->cpu, answers}.write(output);
}

Error Tuner::run(StringRef path) {
  output = path;
  job.compiler.begin("time");
  if (Error error = start())
    return error;
  // An earlier file stays until there is something to put in its place.
  if (Error error = llvm::sys::fs::is_regular_file(path) ? Error::success() : save({}))
    return error;
  for (Topic topic : llvm::enum_seq_inclusive(Topic::Strips, Topic::Block,
                                              llvm::force_iteration_on_noniterable_enum)) {
    double later = llvm::to_underlying(Topic::Block) - llvm::to_underlying(topic);
    // Algorithms have the most to gain.
    if (Error error =
            tuneTopic(topic, secondsLeft() * later / (later + (topic == Topic::Algorithm ? 3 : 1))))
      return error;
  }
  return save(best.answers);
}

} // namespace ingot
