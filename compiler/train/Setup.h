#ifndef INGOT_COMPILER_TRAIN_SETUP_H
#define INGOT_COMPILER_TRAIN_SETUP_H

#include "compiler/host/Load.h"
#include "compiler/io/Json.h"
#include "compiler/train/BatchRunner.h"
#include "compiler/train/Options.h"
#include "compiler/train/Ranks.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {

/// The samples of `batch` that a rank takes. The first rank has some whenever any has.
ArrayRef<int64_t> shardOf(ArrayRef<int64_t> batch, const Ranks &ranks);

/// Everything before the first step: the data, the first weights, and the compiled graphs.
class Setup {
public:
  Setup(const Request &request, const TrainOptions &options, const RunOptions &running,
        Ranks &ranks)
      : request(request), options(options), running(running), ranks(ranks), job(request) {}

  Error read();
  Error compile();

  /// The samples that one epoch takes.
  int64_t epochSamples() const;
  /// All that decides the weights of each step, but for rounding. Flags are under their own names.
  Json describe() const;
  /// Writes all the graph's weights, with those of `state` in place of the first ones.
  Error saveWeights(const NamedTensors &state) const;

  Dataset data, validationData;
  BatchRunner step{data};
  /// Takes the trained weights as inputs.
  std::optional<BatchRunner> validation;

private:
  ImportOptions importFor(const Dataset &source, const Size &batch) const;
  /// A graph for each of `batches`.
  Expected<Variants> import(Compiler &compiler, const Dataset &source, const Sizes &batches) const;
  /// None unless one graph with a range takes both of `batches`.
  std::optional<Variants> importRanged(Compiler &compiler, const Dataset &source,
                                       ArrayRef<int64_t> batches) const;
  /// Into a folder, which a loaded artifact needs no more. `prepare` sees the graphs first.
  Expected<TemporaryDirectory> compileFor(Compiler &compiler, const Dataset &source,
                                          ArrayRef<int64_t> batches,
                                          function_ref<Error(Variants &)> prepare);
  Error recordWeights(Variants &graphs);
  /// For finding the graph's variables and their shapes, before all of them have values.
  ImportOptions importForVariables() const;
  Error chooseFresh(llvm::StringSet<> &fresh);
  Error initializeWeights();
  Error compileValidation();
  int threads() const { return running.threads > 0 ? running.threads : ranks.threads(); }

  const Request &request;
  const TrainOptions &options;
  const RunOptions &running;
  Ranks &ranks;
  Job job;
  uint64_t dataHash = 0;
  /// The graph's weights: whether each is a statistic, and those that no step changes.
  llvm::MapVector<std::string, bool, std::map<std::string, unsigned>> isStatistic;
  NamedTensors frozen;
};

} // namespace ingot

#endif
