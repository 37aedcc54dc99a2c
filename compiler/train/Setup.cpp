#include "compiler/train/Setup.h"

#include "compiler/driver/Formats.h"
#include "compiler/driver/Variants.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Folder.h"
#include "compiler/train/Initializer.h"
#include "ops/dialect/Requirements.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/analysis/NamePattern.h"

#include "llvm/Support/xxhash.h"

namespace ingot {

ArrayRef<int64_t> shardOf(ArrayRef<int64_t> batch, const Ranks &ranks) {
  auto startOf = [&](int rank) { return ceilDiv(std::ssize(batch) * rank, ranks.count); };
  return batch.take_front(startOf(ranks.number + 1)).drop_front(startOf(ranks.number));
}

/// The size of a whole batch, and that of the last.
static Integers listBatchSizes(int64_t samples, int64_t batch) {
  return {std::min(samples, batch), (samples - 1) % batch + 1};
}

int64_t Setup::epochSamples() const {
  return data.size() - (options.dropsLast ? data.size() % options.batch : 0);
}

ImportOptions Setup::importFor(const Dataset &source, const Size &batch) const {
  ImportOptions import = request.import;
  import.shapes = source.shapesFor(batch);
  import.weights = &job.weights;
  return import;
}

ImportOptions Setup::importForVariables() const {
  ImportOptions import = importFor(data, listBatchSizes(epochSamples(), options.batch)[0]);
  import.training = true;
  import.keepsLabels = !request.compile.addsLabel();
  // With no weights every variable is an input, and inference finds the shapes that are open.
  if (!bringsWeights(job.graphText()))
    import.weights = nullptr;
  return import;
}

Error Setup::read() {
  if (Error error = job.readSources())
    return error;
  unsigned axis = request.compile.loss.batchAxis;
  std::set<std::string> wanted = listDeclaredNames(job.graphText());
  wanted.insert(train::label.str());
  if (Error error = Dataset::read(options.data, axis, wanted).moveInto(data))
    return error;
  if (!data.unread().empty())
    job.compiler.note("the graph has no input for these arrays of the data: " +
                      llvm::join(data.unread(), ", "));
  if (epochSamples() == 0)
    return makeError("the data has {0} samples, so --drop-last leaves no batch of {1}", data.size(),
                     options.batch);
  dataHash = data.hash();
  if (!options.validation.empty())
    if (Error error = Dataset::read(options.validation, axis, wanted).moveInto(validationData))
      return error;
  Error error = initializeWeights();
  return error ? job.explain(std::move(error)) : Error::success();
}

/// Also gives an array `label` the name of the graph's only label.
Error Setup::chooseFresh(llvm::StringSet<> &fresh) {
  std::vector<Variable> variables;
  if (bringsWeights(job.graphText())) {
    for (const std::string &name : llvm::make_first_range(job.weights))
      variables.push_back({name, Variable::Use::Parameter});
  } else {
    ImportOptions import = importForVariables();
    import.shapes.erase(train::label.str());
    if (Error error = job.compiler.listVariables(job.graphText(), import).moveInto(variables))
      return error;
  }

  auto isLabel = [](const Variable &variable) { return variable.use == Variable::Use::Label; };
  if (llvm::count_if(variables, isLabel) == 1)
    for (Dataset *each : {&data, &validationData})
      if (std::string name = llvm::find_if(variables, isLabel)->name;
          each->contains(train::label.str()) && !each->contains(name))
        each->rename(train::label.str(), name);

  llvm::erase_if(variables, [&](const Variable &variable) {
    return isLabel(variable) || data.contains(variable.name);
  });
  for (const std::string &pattern : options.fresh) {
    auto matches = [&](const Variable &variable) { return matchesName(pattern, variable.name); };
    if (llvm::none_of(variables, matches))
      return makeError("{0}: {1}", request.source,
                       describeNoMatch("--init", pattern,
                                       llvm::map_to_vector(variables, [](const Variable &each) {
                                         return StringRef(each.name);
                                       })));
    for (const Variable &variable : llvm::make_filter_range(variables, matches))
      fresh.insert(variable.name);
  }
  for (const Variable &variable : variables) {
    if (job.weights.contains(variable.name) || fresh.contains(variable.name))
      continue;
    if (variable.use == Variable::Use::Data)
      return makeError("{0}: the data has no array '{1}'; if that is a weight, add --init {1}",
                       request.source, variable.name);
    if (!request.params.empty())
      return makeError("{0} has no weight '{1}'; to start it afresh, add --init {1}",
                       request.params, variable.name);
    fresh.insert(variable.name);
  }
  return Error::success();
}

Error Setup::initializeWeights() {
  llvm::StringSet<> fresh;
  if (Error error = chooseFresh(fresh); error || fresh.empty())
    return error;

  ImportOptions import = importForVariables();
  if (request.compile.addsLabel())
    import.shapes.erase(train::label.str());
  Expected<mlir::OwningOpRef<ModuleOp>> graph = job.compiler.inferGraph(job.graphText(), import);
  if (!graph)
    return graph.takeError();
  for (BlockArgument argument : mainOf(**graph).getArguments())
    if (std::string name = Port::ofArgument(argument).name().str(); fresh.contains(name))
      job.weights[name] = initializeWeight(argument, running.seed);
  return Error::success();
}

Expected<Variants> Setup::import(Compiler &compiler, const Dataset &source,
                                 const Sizes &batches) const {
  auto choices =
      llvm::map_to_vector<2>(batches, [&](const Size &batch) { return importFor(source, batch); });
  if (batches.front() == batches.back())
    choices.truncate(1);
  return importVariants(compiler, job.graphText(), choices);
}

std::optional<Variants> Setup::importRanged(Compiler &compiler, const Dataset &source,
                                            ArrayRef<int64_t> batches) const {
  auto [least, most] = std::ranges::minmax(batches);
  if (least == most)
    return std::nullopt;
  Dimension range{"batch", least, most};
  std::optional<Variants> graphs = llvm::expectedToOptional(import(compiler, source, Size(range)));
  if (!graphs)
    return std::nullopt;
  func::FuncOp main = mainOf(*graphs->front());
  auto refuses = [&](int64_t batch) {
    return llvm::errorToBool(checkRequirements(main, {{range.name, batch}}));
  };
  if (listDimensions(main).size() != 1 || llvm::any_of(batches, refuses))
    return std::nullopt;
  return graphs;
}

Expected<TemporaryDirectory> Setup::compileFor(Compiler &compiler, const Dataset &source,
                                               ArrayRef<int64_t> batches,
                                               function_ref<Error(Variants &)> prepare) {
  auto build = [&](Variants &graphs) -> Expected<TemporaryDirectory> {
    if (Error error = prepare(graphs))
      return error;
    Expected<TemporaryDirectory> folder = TemporaryDirectory::create();
    if (folder)
      if (Error error = compiler.compile(listModules(graphs), job.weights, folder->path()))
        return error;
    return folder;
  };
  if (std::optional<Variants> ranged = importRanged(compiler, source, batches))
    if (std::optional<TemporaryDirectory> folder = llvm::expectedToOptional(build(*ranged)))
      return std::move(*folder);

  // The graph or a device takes no range, so each size gets code of its own.
  Expected<Variants> graphs = import(compiler, source, batches);
  if (graphs)
    return build(*graphs);
  if (&source != &data)
    return graphs.takeError();
  if (batches.front() != batches.back() &&
      llvm::expectedToOptional(import(compiler, source, batches.front())))
    return makeError("{0}\n  note: that is the last batch, which --drop-last leaves out",
                     llvm::toString(graphs.takeError()));
  return job.explain(graphs.takeError());
}

Error Setup::recordWeights(Variants &graphs) {
  for (BlockArgument argument : mainOf(*graphs.front()).getArguments()) {
    Port port = Port::ofArgument(argument);
    std::string name = port.name().str();
    if (port.isStored())
      isStatistic[name] = port.has(attr::auxiliary);
    if (port.role() == Role::Weight)
      frozen[name] = job.weights.lookup(name);
  }
  return job.checkFiles(graphs);
}

Error Setup::compile() {
  // A rank whose shard is empty still takes part, with one sample that counts for nothing.
  Integers batches = listBatchSizes(epochSamples(), options.batch);
  for (int64_t &size : batches)
    size = std::max<int64_t>(std::ssize(shardOf(sequence(0, size), ranks)), 1);
  if (Expected<TemporaryDirectory> folder = compileFor(
          job.compiler, data, batches, [&](Variants &graphs) { return recordWeights(graphs); });
      Error error = folder ? step.load(folder->path(), threads(), &ranks) : folder.takeError())
    return error;
  if (validationData.size() == 0 || !ranks.isFirst())
    return Error::success();
  if (Error error = compileValidation())
    return makeError("{0}\n  note: in the graph for --validation, which runs as for inference",
                     llvm::toString(std::move(error)));
  return Error::success();
}

Error Setup::compileValidation() {
  CompileOptions compile = request.compile;
  compile.updates.optimizer = "";
  compile.loss.kind = compile.loss.kind.empty() ? "heads" : compile.loss.kind;
  Compiler compiler(request.source, compile);
  auto takeTrainedAsInputs = [&](Variants &graphs) {
    for (auto &graph : graphs) {
      SignatureEditor signature(mainOf(*graph));
      for (BlockArgument argument : mainOf(*graph).getArguments())
        if (Port port = Port::ofArgument(argument); port.role() == Role::Weight &&
                                                    !frozen.contains(port.name().str()) &&
                                                    isStatistic.contains(port.name().str()))
          signature.setRole(argument, Role::Input);
    }
    return Error::success();
  };
  Expected<TemporaryDirectory> folder =
      compileFor(compiler, validationData, listBatchSizes(validationData.size(), options.batch),
                 takeTrainedAsInputs);
  return folder ? validation.emplace(validationData).load(folder->path(), threads())
                : folder.takeError();
}

Json Setup::describe() const {
  const CompileOptions &compile = request.compile;
  const AddUpdatesPassOptions &updates = compile.updates;
  return {{"graph", llvm::xxh3_64bits(job.graphText())},
          {"data", dataHash},
          {"frozen weights", hashArrays(frozen)},
          {"--output", request.import.outputs},
          {"--seed", running.seed},
          {"--loss", compile.loss.kind},
          {"--batch", options.batch},
          {"--batch-axis", compile.loss.batchAxis},
          {"--no-shuffle", !options.shuffles},
          {"--drop-last", options.dropsLast},
          {"--lr", options.schedule.rate},
          {"--schedule", options.schedule.kind},
          {"--warmup", options.schedule.warmUpSteps},
          {"--drop-epochs", options.schedule.dropEpochs},
          {"--drop-factor", options.schedule.dropFactor},
          {"--optimizer", updates.optimizer},
          {"--momentum", updates.momentum},
          {"--weight-decay", updates.weightDecay},
          {"--beta1", updates.beta1},
          {"--beta2", updates.beta2},
          {"--epsilon", updates.epsilon},
          {"--clip-value", updates.clipValue},
          {"--clip-norm", updates.clipNorm},
          {"--accumulate", updates.callsPerUpdate},
          {"--train", compile.trained.only},
          {"--freeze", compile.trained.frozen},
          {"--lr-mult", compile.trained.rateFactors},
          {"--wd-mult", compile.trained.decayFactors}};
}

Error Setup::saveWeights(const NamedTensors &state) const {
  NamedTensors plain, prefixed;
  for (const auto &[name, isAuxiliary] : isStatistic) {
    Tensor first = job.weights.lookup(name);
    plain[name] = state.contains(name) ? state.lookup(name).converted(first.dtype()) : first;
    prefixed[(isAuxiliary ? "aux:" : "arg:") + name] = plain[name];
  }
  return replaceFiles(
      options.folder,
      {{"weights.safetensors", [&](llvm::raw_ostream &out) { writeSafetensors(out, plain); }},
       {"weights.params", [&](llvm::raw_ostream &out) { writeMxnetParams(out, prefixed); }}});
}

} // namespace ingot
