// Runs an artifact in this process, through its C API as any other client would.

#ifndef INGOT_COMPILER_LOADEDMODEL_H
#define INGOT_COMPILER_LOADEDMODEL_H

#include "ops/Tensor.h"
#include "runtime/include/ingot.h"

namespace ingot {

class LoadedModel {
public:
  static Expected<std::unique_ptr<LoadedModel>> load(StringRef directory, int threads);
  LoadedModel(const LoadedModel &) = delete;
  LoadedModel &operator=(const LoadedModel &) = delete;
  ~LoadedModel();

  /// Takes the inputs, and the starting values of state, from `given`; those with a stored value
  /// may be missing. Their shapes select the variant. State `state.x` may also be given as `x`.
  /// `given` names a file in errors.
  Error bind(const NamedTensors &given, StringRef source);
  /// Fills the arena and the outputs that are not state with `byte`, so that a read of memory
  /// that the run has not written shows in the results.
  void poison(uint8_t byte);
  Error run(ingot_run_options options = {});

  /// What `bind` must be given for a variant; the tensors are zeros of the right type.
  Expected<NamedTensors> requiredInputs(size_t variant) const;
  /// Heads, then gradients, then other state. They share memory with the next run's.
  NamedTensors results() const;
  size_t stepCount() const { return api.ingot_step_count(program); }

private:
  LoadedModel() = default;
  Error open(StringRef directory, int threads);
  Error allocateFor(const NamedTensors &given);
  Error check(ingot_status status) const;

#define INGOT_RUNTIME_FUNCTIONS(X)                                                                 \
  X(ingot_arena_bytes)                                                                             \
  X(ingot_context_create)                                                                          \
  X(ingot_context_destroy)                                                                         \
  X(ingot_input)                                                                                   \
  X(ingot_last_error)                                                                              \
  X(ingot_load)                                                                                    \
  X(ingot_output)                                                                                  \
  X(ingot_resolve_shapes)                                                                          \
  X(ingot_run)                                                                                     \
  X(ingot_step_count)                                                                              \
  X(ingot_stored_value)                                                                            \
  X(ingot_unload)                                                                                  \
  X(ingot_variant_shapes)
#define INGOT_DECLARE(name) std::add_pointer_t<decltype(::name)>(name) = nullptr;
  struct {
    INGOT_RUNTIME_FUNCTIONS(INGOT_DECLARE)
  } api;
#undef INGOT_DECLARE

  struct Slot {
    const ingot_tensor_info *info;
    bool isInput;
    Tensor tensor;

    bool isRead() const { return isInput || (info->flags & INGOT_TENSOR_STATE); }
  };

  void *library = nullptr;
  const ingot_program *program = nullptr;
  ingot_model *model = nullptr;
  ingot_context *context = nullptr;
  Tensor arena;
  /// The inputs, then the outputs.
  std::vector<Slot> slots;
  std::vector<ingot_shape> shapes;
  std::vector<void *> pointers;
  size_t inputCount = 0;
};

} // namespace ingot

#endif
