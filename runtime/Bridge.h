#ifndef INGOT_RUNTIME_BRIDGE_H
#define INGOT_RUNTIME_BRIDGE_H

#include "runtime/Abi.h"

namespace ingot::runtime {
struct BridgeModel;
struct BridgeContext;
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

#endif
