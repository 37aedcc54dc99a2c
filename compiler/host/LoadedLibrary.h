// An artifact in this process, reached through its C API as any other client would.

#ifndef INGOT_COMPILER_HOST_LOADEDLIBRARY_H
#define INGOT_COMPILER_HOST_LOADEDLIBRARY_H

#include "compiler/io/Json.h"
#include "ops/base/Tensor.h"
#include "runtime/include/ingot.h"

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

/// An artifact that needs these has them, but an older one may not.
#define INGOT_NEWER_FUNCTIONS(X)                                                                   \
  X(ingot_chosen_cpu)                                                                              \
  X(ingot_output_shape)                                                                            \
  X(ingot_resolve_shapes_with_state)                                                               \
  X(ingot_run_with_state)                                                                          \
  X(ingot_state_create)                                                                            \
  X(ingot_state_destroy)                                                                           \
  X(ingot_state_read)                                                                              \
  X(ingot_state_reset)                                                                             \
  X(ingot_state_truncate)                                                                          \
  X(ingot_state_length)                                                                            \
  X(ingot_state_write)                                                                             \
  X(ingot_state_write_shaped)

namespace ingot {

/// With its model and one context.
class LoadedLibrary {
public:
  LoadedLibrary() = default;
  LoadedLibrary(const LoadedLibrary &) = delete;
  LoadedLibrary &operator=(const LoadedLibrary &) = delete;
  ~LoadedLibrary();

  Error open(StringRef directory, int threads, ingot_ranks *ranks = nullptr);
  Error check(ingot_status status) const;
  /// Null unless the library exports it.
  void *findSymbol(StringRef name) const;
  static Tensor makeZeros(const ingot_tensor_info &info, const ingot_shape &shape) {
    return {static_cast<DType>(info.dtype), ArrayRef(shape.sizes, shape.rank)};
  }

#define INGOT_DECLARE(name) std::add_pointer_t<decltype(::name)>(name) = nullptr;
  INGOT_RUNTIME_FUNCTIONS(INGOT_DECLARE)
  INGOT_NEWER_FUNCTIONS(INGOT_DECLARE)
#undef INGOT_DECLARE

  /// For the CPU whose code runs here.
  Json manifest;
  const ingot_program *program = nullptr;
  ingot_model *model = nullptr;
  ingot_context *context = nullptr;
  Tensor arena;
  std::vector<const ingot_tensor_info *> inputs, outputs;

private:
  void *handle = nullptr;
};

} // namespace ingot

#endif
