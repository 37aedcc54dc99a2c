#include "tools/ingot/TrainFlags.h"

namespace ingot {

constexpr const char *stepGroup = "The training step";
/// Products of two such counts cannot overflow.
constexpr int64_t largestCount = 1'000'000'000;

/// Unlike `CLI::Range`, this refuses NaN.
static CLI::Validator within(const char *description, bool (*holds)(double)) {
  return {[=](const std::string &text) {
            double value = 0;
            bool isValid =
                !StringRef(text).getAsDouble(value) && std::isfinite(value) && holds(value);
            return isValid ? "" : "'" + text + "' is not " + description;
          },
          ""};
}

static CLI::Validator positive() {
  return within("a positive number", [](double x) { return x > 0; });
}
static CLI::Validator fraction() {
  return within("at least 0 and below 1", [](double x) { return x >= 0 && x < 1; });
}

static CLI::Option *repeatable(CLI::Option *option, const char *form) {
  return option->type_name(form)->allow_extra_args(false);
}

std::vector<CLI::Option *> addStepOptions(CLI::App &command, CompileOptions &options, bool inLoop) {
  AddUpdatesPassOptions &updates = options.updates;
  auto patterns = [&](const char *flag, const char *form, SmallVector<std::string> &list,
                      const char *help) {
    auto keep = [&list](const std::vector<std::string> &values) {
      llvm::append_range(list, values);
    };
    return repeatable(command.add_option_function<std::vector<std::string>>(flag, keep, help), form)
        ->delimiter(',');
  };
  std::vector<CLI::Option *> all{
      command
          .add_option("--optimizer", updates.optimizer,
                      inLoop ? "By default, sgd" : "Compile a whole training step")
          ->check(CLI::IsMember({"sgd", "adam", "adamw"})),
      command
          .add_option("--loss", options.loss.kind,
                      "A loss of the first output, in place of the graph's loss heads")
          ->check(CLI::IsMember({"heads", "cross-entropy", "mse", "output"})),
      command.add_option("--batch-axis", options.loss.batchAxis, "The axis of the inputs' samples")
          ->check(CLI::Range(0, 31)),
  };
  std::vector<CLI::Option *> forOptimizer{
      command.add_option("--momentum", updates.momentum, "For sgd; 0 by default")
          ->check(fraction()),
      command
          .add_option("--weight-decay,--wd", updates.weightDecay,
                      "0 by default, and 0.01 for adamw")
          ->check(within("at least 0", [](double x) { return x >= 0; })),
      command.add_option("--beta1", updates.beta1, "For adam and adamw")
          ->capture_default_str()
          ->check(fraction()),
      command.add_option("--beta2", updates.beta2, "Likewise")
          ->capture_default_str()
          ->check(fraction()),
      command.add_option("--epsilon", updates.epsilon, "Likewise")
          ->capture_default_str()
          ->check(positive()),
      command.add_option("--clip-value", updates.clipValue, "Limit each element of the gradients")
          ->check(positive()),
      command
          .add_option("--clip-norm", updates.clipNorm, "Limit the norm of all gradients together")
          ->check(positive()),
      command
          .add_option("--accumulate", updates.callsPerUpdate, "Update once in this many batches")
          ->check(CLI::Range(int64_t{1}, largestCount)),
      patterns("--train", "PATTERN", options.trained.only, "Train only these weights"),
      patterns("--freeze", "PATTERN", options.trained.frozen, "Leave these weights as they are"),
      patterns("--lr-mult", "PATTERN=X", options.trained.rateFactors,
               "Scale these weights' learning rate"),
      patterns("--wd-mult", "PATTERN=X", options.trained.decayFactors,
               "Scale these weights' decay"),
  };
  if (!inLoop) {
    forOptimizer.push_back(
        command.add_flag("--distributed", updates.isDistributed, "Sum the gradients over ranks"));
    for (CLI::Option *option : forOptimizer)
      option->needs(all[0]);
    all[0]->excludes("--grad", "--grad-add");
  }
  llvm::append_range(all, forOptimizer);
  for (CLI::Option *option : all)
    option->group(stepGroup);
  return all;
}

void completeStepOptions(const CLI::App &command, CompileOptions &options, bool inLoop) {
  std::string &optimizer = options.updates.optimizer;
  if (inLoop && optimizer.empty())
    optimizer = "sgd";
  if (optimizer == "adamw" && command.count("--weight-decay") == 0)
    options.updates.weightDecay = 0.01;
  for (StringRef flag : {"--momentum", "--beta1", "--beta2", "--epsilon"})
    if (command.count(flag.str()) > 0 && (flag == "--momentum") != (optimizer == "sgd"))
      throw CLI::ValidationError(flag.str(), "it means nothing to " + optimizer);
}

void addLoopOptions(CLI::App &command, Arguments &arguments) {
  TrainOptions &options = arguments.train;
  auto count = [&](const char *flag, auto &number, int64_t least, const char *help) {
    return command.add_option(flag, number, help)
        ->check(CLI::Range(least, largestCount).description(""));
  };
  command
      .add_option("-o", options.folder, "The folder for the weights, the checkpoint and the log")
      ->type_name("DIR")
      ->required();
  repeatable(command.add_option("--data", options.data, "The inputs and labels, by name"),
             "FILE.npz|NAME=FILE.npy")
      ->required();
  repeatable(command.add_option("--validation", options.validation,
                                "Likewise, to measure after each epoch"),
             "FILE.npz|NAME=FILE.npy");
  repeatable(command.add_option("--init", options.fresh,
                                "Start these weights afresh, whatever --params holds"),
             "PATTERN")
      ->delimiter(',');
  count("--batch,--batch-size", options.batch, 1, "Samples in a batch, over all ranks")
      ->capture_default_str();
  count("--epochs", options.epochs, 1, "By default 1, or as many as --steps takes");
  count("--steps", options.lastStep, 0, "Stop after this many updates");
  count("--checkpoint-every", options.checkpointSteps, 1,
        "In updates; there is one after each epoch anyway");
  command.add_flag("--resume", options.resumes,
                   "Go on from the folder's checkpoint, if it has one");
  command.add_flag("!--no-shuffle", options.shuffles, "Take the samples in their order");
  command.add_flag("--drop-last", options.dropsLast, "Leave out a last batch that is short");

  RateSchedule &schedule = options.schedule;
  command.add_option("--lr", schedule.rate, "The learning rate: 0.01 for sgd, and otherwise 0.001")
      ->check(positive());
  command.add_option("--schedule", schedule.kind, "How the rate falls")
      ->check(CLI::IsMember({"constant", "cosine", "linear", "step"}));
  count("--warmup", schedule.warmUpSteps, 0, "Raise the rate over this many updates first");
  repeatable(count("--drop-epochs", schedule.dropEpochs, 1, "For step: the rate falls after these"),
             "A,B")
      ->delimiter(',');
  command.add_option("--drop-factor", schedule.dropFactor, "For step")
      ->capture_default_str()
      ->check(positive());
}

void completeLoopOptions(const CLI::App &command, TrainOptions &options) {
  const RateSchedule &schedule = options.schedule;
  if ((schedule.kind == "step") == schedule.dropEpochs.empty())
    throw CLI::ValidationError("--drop-epochs", "it and --schedule step need each other");
  if (command.count("--epochs") == 0 && options.lastStep)
    options.epochs = 0;
}

} // namespace ingot
