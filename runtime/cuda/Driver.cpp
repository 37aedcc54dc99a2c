#include "runtime/cuda/Driver.h"

#include <cinttypes>

namespace ingot::runtime {

ingot_status Driver::load(int64_t abiVersion) {
  // Cubins run on any driver of the major version that they were compiled with.
  constexpr int oldest = CUDA_VERSION / 1000 * 1000;
  // Never closed: the driver has threads of its own.
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(INGOT_ERROR_NO_DRIVER, "there is no NVIDIA driver: %s", dlerror());

  INGOT_DECLARE_FUNCTION(cuDriverGetVersion)
  INGOT_RESOLVE_FUNCTION(cuDriverGetVersion)
  int version = 0;
  if (cuDriverGetVersion(&version) != CUDA_SUCCESS)
    return fail(INGOT_ERROR_NO_DRIVER, "there is no NVIDIA driver: libcuda.so.1 is a stub");
  if (version < oldest)
    return fail(INGOT_ERROR_OLD_DRIVER,
                "the NVIDIA driver is too old: it has CUDA %d.%d, and the model needs %d.0",
                version / 1000, version % 1000 / 10, oldest / 1000);
  INGOT_CUDA_FUNCTIONS(INGOT_RESOLVE_FUNCTION)
  if (abiVersion >= 5) {
    INGOT_RESOLVE_FUNCTION(cuMemsetD32Async)
  }
  return INGOT_OK;
}

static ingot_status classify(CUresult result) {
  switch (result) {
  case CUDA_ERROR_STUB_LIBRARY:
    return INGOT_ERROR_NO_DRIVER;
  case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
  case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    return INGOT_ERROR_OLD_DRIVER;
  case CUDA_ERROR_NO_DEVICE:
  case CUDA_ERROR_INVALID_DEVICE:
    return INGOT_ERROR_NO_DEVICE;
  case CUDA_ERROR_NO_BINARY_FOR_GPU:
    return INGOT_ERROR_CHIP;
  case CUDA_ERROR_OUT_OF_MEMORY:
    return INGOT_ERROR_DEVICE_MEMORY;
  default:
    return INGOT_ERROR_DEVICE;
  }
}

ingot_status Driver::check(CUresult result, int64_t ordinal, const char *action) const {
  if (result == CUDA_SUCCESS)
    return INGOT_OK;
  const char *cause = nullptr;
  cuGetErrorString(result, &cause);
  return fail(classify(result), "cuda:%" PRId64 " cannot %s: %s (CUDA error %d)", ordinal, action,
              cause ? cause : "unknown cause", static_cast<int>(result));
}

} // namespace ingot::runtime
