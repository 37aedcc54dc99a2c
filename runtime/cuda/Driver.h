// NVIDIA's driver, loaded only when a model that needs it is.

#ifndef INGOT_RUNTIME_CUDA_DRIVER_H
#define INGOT_RUNTIME_CUDA_DRIVER_H

#include "runtime/base/Support.h"

#include <cuda.h>

// cuda.h defines many of these as macros for versioned symbols, such as cuMemAlloc_v2. The
// unversioned symbols still exist, with other signatures.
#define INGOT_CUDA_FUNCTIONS(X)                                                                    \
  X(cuCtxPopCurrent)                                                                               \
  X(cuCtxPushCurrent)                                                                              \
  X(cuDeviceGet)                                                                                   \
  X(cuDeviceGetAttribute)                                                                          \
  X(cuDeviceGetCount)                                                                              \
  X(cuDevicePrimaryCtxRelease)                                                                     \
  X(cuDevicePrimaryCtxRetain)                                                                      \
  X(cuGetErrorString)                                                                              \
  X(cuGraphAddKernelNode)                                                                          \
  X(cuGraphCreate)                                                                                 \
  X(cuGraphDestroy)                                                                                \
  X(cuGraphExecDestroy)                                                                            \
  X(cuGraphInstantiateWithFlags)                                                                   \
  X(cuGraphLaunch)                                                                                 \
  X(cuInit)                                                                                        \
  X(cuLaunchKernel)                                                                                \
  X(cuMemAlloc)                                                                                    \
  X(cuMemFree)                                                                                     \
  X(cuMemFreeHost)                                                                                 \
  X(cuMemHostAlloc)                                                                                \
  X(cuMemcpyAsync)                                                                                 \
  X(cuModuleGetFunction)                                                                           \
  X(cuModuleLoadData)                                                                              \
  X(cuModuleUnload)                                                                                \
  X(cuPointerGetAttributes)                                                                        \
  X(cuStreamCreate)                                                                                \
  X(cuStreamDestroy)                                                                               \
  X(cuStreamGetCtx)                                                                                \
  X(cuStreamIsCapturing)                                                                           \
  X(cuStreamSynchronize)

namespace ingot::runtime {

struct Driver {
  ingot_status load(int64_t abiVersion);
  /// Turns the driver's status into ours; `action` completes "cuda:N cannot ...".
  ingot_status check(CUresult result, int64_t ordinal, const char *action) const;

  INGOT_CUDA_FUNCTIONS(INGOT_DECLARE_FUNCTION)
  /// Null for a program before version 5, which has no use for it.
  INGOT_DECLARE_FUNCTION(cuMemsetD32Async)
};

/// With unified addressing, host and device pointers are one kind of number.
inline CUdeviceptr toAddress(const void *pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

} // namespace ingot::runtime

#endif
