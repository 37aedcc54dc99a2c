#ifndef INGOT_RUNTIME_CORE_BRIDGE_H
#define INGOT_RUNTIME_CORE_BRIDGE_H

#include "runtime/include/Abi.h"

namespace ingot::runtime {
struct BridgeModel;
struct BridgeContext;
struct GpuModel;
struct GpuContext;
} // namespace ingot::runtime

/// How the runtime makes library calls. Only a program that has some refers to a bridge, so only
/// its artifact links one.
struct ingot::abi::Bridge {
  ingot_status (*load)(const ingot_model &model, const char *directory,
                       runtime::BridgeModel **loaded);
  void (*unload)(runtime::BridgeModel *loaded);
  ingot_status (*createContext)(const runtime::BridgeModel &loaded, ingot_pool *pool,
                                runtime::BridgeContext **context);
  void (*destroyContext)(runtime::BridgeContext *context);
  ingot_status (*run)(runtime::BridgeContext &context, int64_t step, void *const *operands);
};

/// Likewise for the steps on GPUs.
struct ingot::abi::GpuBridge {
  ingot_status (*load)(const ingot_model &model, runtime::GpuModel **loaded);
  void (*unload)(runtime::GpuModel *loaded);
  /// Keeps `bases`, and sets the GPUs' and the arena's, which it pins.
  ingot_status (*createContext)(const runtime::GpuModel &loaded,
                                const ingot_context_options &options, void **bases,
                                runtime::GpuContext **context);
  void (*destroyContext)(runtime::GpuContext *context);
  /// Brings the caller's tensors to their GPUs, and points their bases there.
  ingot_status (*begin)(runtime::GpuContext &context, const Variant &variant);
  /// Starts `step` and perhaps some after it, and advances it past them. A step that is to run
  /// `alone` is also waited for.
  ingot_status (*run)(runtime::GpuContext &context, int64_t &step, bool alone);
  /// Follows every `begin`, with the status of the run so far.
  ingot_status (*finish)(runtime::GpuContext &context, ingot_status status);

  // Since version 3: memory on cuda:`ordinal`, and copies that end before they return.
  ingot_status (*allocate)(const runtime::GpuModel &loaded, int64_t ordinal, size_t bytes,
                           char **memory);
  void (*release)(const runtime::GpuModel &loaded, int64_t ordinal, char *memory);
  ingot_status (*copy)(const runtime::GpuModel &loaded, int64_t ordinal, void *to, const void *from,
                       size_t bytes);
};

#endif
