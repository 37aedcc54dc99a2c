// `ingot train`: the loop around the compiled step.

#include "compiler/train/Train.h"

#include "compiler/io/Folder.h"
#include "compiler/train/Checkpoint.h"
#include "compiler/train/Random.h"
#include "compiler/train/Setup.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/FileSystem.h"

#include <chrono>
#include <csignal>

namespace ingot {
namespace {

volatile std::sig_atomic_t isAskedToStop = 0;

/// Keeps other runs out of the folder until this process ends, and clears what a killed one left.
Error claimFolder(const std::string &path) {
  Expected<bool> isOurs = Folder::reserve(path);
  if (!isOurs)
    return isOurs.takeError();
  return *isOurs ? Folder::lock(path).takeError()
                 : makeError("another run is training in {0}", path);
}

bool isFinite(const Tensor &tensor) {
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    if (!std::isfinite(tensor.real(i)))
      return false;
  return true;
}

class Trainer {
public:
  Trainer(const Request &request, const TrainOptions &options, const RunOptions &running,
          Ranks &ranks, TrainingObserver &observer)
      : request(request), options(options), running(running), ranks(ranks), observer(observer),
        setup(request, options, running, ranks),
        checkpointPath(joinPath(options.folder, "checkpoint.safetensors")) {}

  Error run() {
    if (Error error = prepare())
      return error;
    std::signal(SIGINT, [](int) { isAskedToStop = 1; });
    std::signal(SIGTERM, [](int) { isAskedToStop = 1; });
    observer.begin(ceilDiv(plannedSteps, stepsPerEpoch), stepsPerEpoch);
    while (step < lastStep && !isStopping)
      if (Error error = advance())
        return error;
    if (!ranks.isFirst())
      return Error::success();
    if (isStopping && step < lastStep)
      return makeError("interrupted after step {0}; --resume goes on from there", step);
    Expected<NamedTensors> state = setup.step.readState();
    return state ? setup.saveWeights(*state) : state.takeError();
  }

private:
  int64_t samplesPerStep() const { return options.batch * request.compile.updates.callsPerUpdate; }

  Error prepare() {
    if (Error error = setup.read())
      return error;
    if (ranks.isFirst() && !options.resumes && llvm::sys::fs::exists(checkpointPath))
      return makeError(
          "{0} is from an earlier run; add --resume to go on with it, or choose another folder",
          checkpointPath);
    if (Error error = setup.compile())
      return error;
    settings = setup.describe();
    stepsPerEpoch = ceilDiv(setup.epochSamples(), samplesPerStep());
    plannedSteps = options.epochs > 0 ? options.epochs * stepsPerEpoch : *options.lastStep;
    lastStep = std::min(plannedSteps, options.lastStep.value_or(plannedSteps));
    if (llvm::is_contained({"cosine", "linear"}, options.schedule.kind))
      settings["number of steps, which the schedule follows"] = plannedSteps;
    if (Error error = ranks.isFirst() ? openFolder() : Error::success())
      return error;
    return followFirstRank();
  }

  Error openFolder() {
    if (Error error = claimFolder(options.folder))
      return error;
    if (llvm::sys::fs::exists(checkpointPath)) {
      Expected<Checkpoint> checkpoint = Checkpoint::read(checkpointPath, settings);
      if (!checkpoint)
        return checkpoint.takeError();
      if (Error error = setup.step.writeState(checkpoint->state))
        return makeError("{0}: {1}", checkpointPath, llvm::toString(std::move(error)));
      savedStep = step = checkpoint->step;
      observer.resume(step);
    }
    return log.open(options.folder, step);
  }

  Error followFirstRank() {
    if (ranks.count == 1)
      return Error::success();
    uint64_t own = llvm::xxh3_64bits(settings.dump()) + lastStep, first = own;
    ranks.broadcast(&first, sizeof(first));
    if (own != first)
      return makeError("rank {0} has another graph, other data or other options than rank 0",
                       ranks.number);
    ranks.broadcast(&step, sizeof(step));
    Expected<NamedTensors> state = setup.step.readState();
    if (!state)
      return state.takeError();
    for (const auto &[name, tensor] : *state)
      ranks.broadcast(tensor.data(), tensor.byteSize());
    return setup.step.writeState(*state);
  }

  ArrayRef<int64_t> chooseSamples() {
    if (order.empty() || step % stepsPerEpoch == 0) {
      order = sequence(0, setup.data.size());
      if (options.shuffles)
        shuffle(order, deriveSeed(running.seed, "epoch " + Twine(step / stepsPerEpoch)));
      order.truncate(setup.epochSamples());
    }
    return ArrayRef(order)
        .drop_front(step % stepsPerEpoch * samplesPerStep())
        .take_front(samplesPerStep());
  }

  /// Returns the mean loss of the samples, before the update.
  Expected<double> update(ArrayRef<int64_t> samples, double rate) {
    double loss = 0;
    setup.step.setScalar(train::rate, rate);
    for (ArrayRef<int64_t> rest = samples; !rest.empty();) {
      ArrayRef<int64_t> batch = rest.take_front(options.batch), own = shardOf(batch, ranks);
      rest = rest.drop_front(batch.size());
      double share = static_cast<double>(own.size()) / static_cast<double>(samples.size());
      setup.step.setScalar(train::share, share);
      setup.step.setScalar(train::flush, rest.empty());
      uint64_t seed = deriveSeed(
          running.seed, llvm::formatv("step {0} {1} {2}", step, rest.size(), ranks.number));
      if (Error error = setup.step.run(own.empty() ? batch.take_front() : own, seed))
        return error;
      loss += share * *setup.step.readScalar(train::loss);
    }
    double shared[] = {loss, static_cast<double>(isAskedToStop)};
    ranks.sum(shared);
    isStopping = shared[1] > 0;
    return shared[0];
  }

  Error stop(const Twine &cause) {
    std::string kept =
        savedStep ? llvm::formatv("{0} still holds step {1}", checkpointPath, *savedStep).str()
                  : "there is no checkpoint yet";
    return makeError("{0}: step {1}: {2}{3}", request.source, step, cause,
                     ranks.isFirst() ? "; " + kept : "");
  }

  Error advance() {
    auto start = std::chrono::steady_clock::now();
    ArrayRef<int64_t> samples = chooseSamples();
    LogRow row{.step = step + 1,
               .epoch = step / stepsPerEpoch + 1,
               .rate = options.schedule.rateAt(step, stepsPerEpoch, plannedSteps)};
    Error failure = update(samples, row.rate).moveInto(row.loss);
    ++step;
    if (failure)
      return stop(llvm::toString(std::move(failure)));
    if (!std::isfinite(row.loss))
      return stop(llvm::formatv(
          "the loss is {0}, so the learning rate may be too high or the data not finite",
          row.loss));
    if (!ranks.isFirst())
      return Error::success();

    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    row.samplesPerSecond = static_cast<double>(samples.size()) / taken.count();
    observer.add(row, std::ssize(samples));
    bool endsEpoch = step % stepsPerEpoch == 0 || step == lastStep;
    if (endsEpoch || isStopping ||
        (options.checkpointSteps > 0 && step % options.checkpointSteps == 0)) {
      if (Error error = save(row, endsEpoch && setup.validation))
        return stop(llvm::toString(std::move(error)));
    } else {
      log.add(row);
    }
    if (endsEpoch)
      observer.finishEpoch(row);
    return Error::success();
  }

  /// The log comes first, so that it never lacks a step that the checkpoint has.
  Error save(LogRow &row, bool validates) {
    Checkpoint checkpoint{step};
    if (Error error = setup.step.readState().moveInto(checkpoint.state))
      return error;
    for (const auto &[name, tensor] : checkpoint.state)
      if (!isFinite(tensor))
        return makeError("'{0}' is no longer finite", name);
    if (Error error = validates ? validate(checkpoint.state, row) : Error::success())
      return error;
    log.add(row);
    if (Error error = log.flush())
      return error;
    if (Error error = checkpoint.write(checkpointPath, settings))
      return error;
    savedStep = step;
    return Error::success();
  }

  Error validate(const NamedTensors &state, LogRow &row) {
    BatchRunner &runner = *setup.validation;
    for (const auto &[name, tensor] : state)
      runner.setInput(name, tensor);
    Integers all = sequence(0, setup.validationData.size());
    for (ArrayRef<int64_t> rest = all; !rest.empty();) {
      ArrayRef<int64_t> batch = rest.take_front(options.batch);
      rest = rest.drop_front(batch.size());
      if (Error error = runner.run(batch, running.seed))
        return makeError("in --validation: {0}", llvm::toString(std::move(error)));
      double share = static_cast<double>(batch.size()) / static_cast<double>(all.size());
      row.validationLoss = row.validationLoss.value_or(0) + share * *runner.readScalar(train::loss);
      if (std::optional<double> accuracy = runner.readScalar(train::accuracy))
        row.validationAccuracy = row.validationAccuracy.value_or(0) + share * *accuracy;
    }
    return Error::success();
  }

  const Request &request;
  const TrainOptions &options;
  const RunOptions &running;
  Ranks &ranks;
  TrainingObserver &observer;
  Setup setup;
  Log log;
  std::string checkpointPath;
  Json settings;
  /// `step` counts the updates that are done.
  int64_t step = 0, stepsPerEpoch = 1, plannedSteps = 0, lastStep = 0;
  std::optional<int64_t> savedStep;
  /// This epoch's samples.
  Integers order;
  bool isStopping = false;
};

} // namespace

Error runTraining(Request request, TrainOptions options, const RunOptions &running,
                  TrainingObserver &observer) {
  Ranks ranks;
  if (Error error = ranks.join())
    return error;
  if (ranks.isFirst() && ranks.isBoundToOneCore() && running.threads == 0 && request.onNote)
    request.onNote("mpirun has bound this rank to one core, although the machine has more for "
                   "each; add --bind-to none to use them");
  request.compile.updates.isDistributed = ranks.count > 1;
  if (double &rate = options.schedule.rate; rate == 0)
    rate = request.compile.updates.optimizer == "sgd" ? 0.01 : 0.001;
  if (Error error = Trainer(request, options, running, ranks, observer).run())
    return error;
  ranks.leave();
  return Error::success();
}

} // namespace ingot
