#ifndef INGOT_COMPILER_TRAIN_BATCHRUNNER_H
#define INGOT_COMPILER_TRAIN_BATCHRUNNER_H

#include "compiler/host/LoadedLibrary.h"
#include "compiler/train/Dataset.h"

namespace ingot {

/// A graph with a loss, compiled and loaded, that runs on batches of a dataset.
class BatchRunner {
public:
  explicit BatchRunner(Dataset &data) : data(data) {}
  BatchRunner(const BatchRunner &) = delete;
  BatchRunner &operator=(const BatchRunner &) = delete;
  ~BatchRunner();

  /// Takes the artifact in `folder`, and converts the data to the types that it needs.
  Error load(StringRef folder, int threads, ingot_ranks *ranks = nullptr);

  /// For an input that is not in the data. One that the graph lacks is ignored.
  void setInput(StringRef name, const Tensor &value);
  void setScalar(StringRef name, double value);
  Error run(ArrayRef<int64_t> samples, uint64_t seed);
  /// Of the latest run; none if the graph has no such output.
  std::optional<double> readScalar(StringRef name) const;

  /// By the names of the variables, without `state.`.
  Expected<NamedTensors> readState() const;
  /// Takes what `readState` gave.
  Error writeState(const NamedTensors &values);

private:
  Error allocateFor(int64_t batch);
  Error forEachState(function_ref<Error(size_t output, const std::string &name)> visit) const;

  Dataset &data;
  LoadedLibrary api;
  ingot_state *state = nullptr;
  /// The size that `shapes` and the batched tensors are for.
  int64_t batchSize = 0;
  std::vector<ingot_shape> shapes;
  std::vector<Tensor> inputs, outputs;
};

} // namespace ingot

#endif
