// NVIDIA's libraries, which are opened only for a model that calls them.

#ifndef INGOT_RUNTIME_CUDA_LIBRARY_H
#define INGOT_RUNTIME_CUDA_LIBRARY_H

#include "runtime/core/LibraryCalls.h"

namespace ingot::runtime {

class Queue;

/// One step at the sizes of one run. No tensor is empty.
struct GpuCall {
  int64_t step;
  abi::LibraryCall shape;
  abi::CallDetails details;
  size_t workspaceBytes;
  bool allowsTf32;
};

/// Keeps a library's headers in one file. All but `find` need the GPU's context to be current.
struct GpuLibrary {
  /// `Calls` has these functions as members, and holds what one queue has prepared.
  template <typename Calls>
  static constexpr GpuLibrary of() {
    return {
        Calls::find, [](const Queue &queue, void **calls) { return create<Calls>(calls, &queue); },
        [](void *calls) { destroy(static_cast<Calls *>(calls)); },
        [](void *calls, const GpuCall &call) { return static_cast<Calls *>(calls)->prepare(call); },
        [](void *calls, const GpuCall &call, void *const *operands) {
          return static_cast<Calls *>(calls)->run(call, operands);
        }};
  }

  /// Whether it is installed.
  ingot_status (*find)();
  ingot_status (*start)(const Queue &queue, void **calls);
  void (*stop)(void *calls);
  /// Chooses an algorithm, unless it has one for these sizes.
  ingot_status (*prepare)(void *calls, const GpuCall &call);
  /// Follows `prepare`.
  ingot_status (*run)(void *calls, const GpuCall &call, void *const *operands);
};

extern const GpuLibrary blasLibrary, dnnLibrary;

inline const GpuLibrary &libraryFor(const abi::LibraryCall &call) {
  return call.op == abi::LibraryOp::Matmul ? blasLibrary : dnnLibrary;
}

} // namespace ingot::runtime

#endif
