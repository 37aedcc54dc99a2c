// Runs an artifact on named tensors.

#ifndef INGOT_COMPILER_HOST_LOADEDMODEL_H
#define INGOT_COMPILER_HOST_LOADEDMODEL_H

#include "compiler/host/LoadedState.h"

namespace ingot {

class LoadedModel {
public:
  static Expected<std::unique_ptr<LoadedModel>> load(StringRef directory, int threads);

  /// Takes the inputs, and the starting values of state, from `given`; those with a stored value
  /// may be missing. Their shapes select the variant. State `state.x` may also be given as `x`.
  /// What `--state` keeps goes by the name of its input, and is empty or zeros if it is missing.
  /// `given` names a file in errors.
  Error bind(const NamedTensors &given, StringRef source);
  /// Fills the arena and the outputs that are not state with `byte`, so that a read of memory
  /// that the run has not written shows in the results.
  void poison(uint8_t byte);
  Error run(ingot_run_options options = {});

  bool hasRanges() const;
  /// Whether `bind` would take an array of this name.
  bool reads(StringRef name) const;
  /// What `bind` must be given for a variant; the tensors are zeros of the right type.
  Expected<NamedTensors> requiredInputs(size_t variant) const;
  /// Likewise for the run whose inputs have these shapes. Others' shapes follow.
  Expected<NamedTensors> requiredInputs(const std::map<std::string, Shape> &given);
  /// Heads, then gradients, then other state. They share memory with the next run's.
  NamedTensors results() const;
  const Json &manifest() const { return api.manifest; }
  void *findSymbol(StringRef name) const { return api.findSymbol(name); }
  size_t stepCount() const { return api.ingot_step_count(api.program); }

private:
  /// Of an output whose sizes the data decides.
  Tensor takeWrittenPart(size_t output) const;
  LoadedModel() = default;
  /// The shapes of all the inputs and outputs.
  Expected<std::vector<ingot_shape>> resolve(const std::map<std::string, Shape> &given) const;
  NamedTensors makeRequired(ArrayRef<ingot_shape> all) const;
  Error startState(const NamedTensors &given);
  Error allocateFor(const NamedTensors &given);

  struct Slot {
    const ingot_tensor_info *info;
    bool isInput;
    /// Another name that state may be given by.
    std::string input;
    Tensor tensor;

    bool isKept() const { return info->flags & INGOT_TENSOR_KEPT; }
    bool isRead() const { return isInput || (info->flags & INGOT_TENSOR_STATE); }
  };

  LoadedLibrary api;
  /// None unless there are caches.
  std::optional<LoadedState> state;
  /// The inputs, then the outputs.
  std::vector<Slot> slots;
  std::vector<ingot_shape> shapes;
  std::vector<void *> pointers;
  size_t inputCount = 0;
};

} // namespace ingot

#endif
