// Devices and their primary contexts.

#include "tests/stand-in/StandIn.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

using namespace standin;

namespace {

bool isInitialized = false;
thread_local std::vector<CUcontext> contextStack;

int countDevices() { return std::stoi(setting("DEVICES", "2")); }

CUresult callOnDevice(const char *name, CUdevice device,
                      const std::function<CUresult(CUctx_st &)> &body) {
  static std::map<CUdevice, CUctx_st> primary;
  return call(name, [&] {
    if (!isInitialized)
      return CUDA_ERROR_NOT_INITIALIZED;
    if (device < 0 || device >= countDevices())
      return CUDA_ERROR_INVALID_DEVICE;
    return body(primary.try_emplace(device, device).first->second);
  });
}

} // namespace

std::string standin::setting(const char *name, const char *fallback) {
  const char *value = std::getenv((std::string("STANDIN_CUDA_") + name).c_str());
  return value ? value : fallback;
}

CUresult standin::call(const char *name, const Work &body) {
  static std::recursive_mutex mutex;
  std::lock_guard lock(mutex);
  if (!setting("TRACE").empty())
    std::fprintf(stderr, "%s\n", name);
  return setting("IGNORE") == name ? CUDA_SUCCESS : body();
}

CUresult standin::callInContext(const char *name, const std::function<CUresult(CUcontext)> &body) {
  return call(name, [&] {
    if (contextStack.empty())
      return refuse(CUDA_ERROR_INVALID_CONTEXT, std::string(name) + " needs a current context");
    return body(contextStack.back());
  });
}

CUresult standin::refuse(CUresult result, const std::string &reason) {
  std::fprintf(stderr, "stand-in CUDA: %s\n", reason.c_str());
  return result;
}

CUresult cuDriverGetVersion(int *version) {
  *version = std::stoi(setting("VERSION", "12080"));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char **text) {
  *text = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "refused by the stand-in driver";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) {
  return call(__func__, [] {
    isInitialized = countDevices() > 0;
    return isInitialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
  });
}

CUresult cuDeviceGetCount(int *count) {
  return callOnDevice(__func__, 0, [&](CUctx_st &) {
    *count = countDevices();
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return callOnDevice(__func__, ordinal, [&](CUctx_st &) {
    *device = ordinal;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return callOnDevice(__func__, device, [&](CUctx_st &) {
    int chip = std::stoi(setting("CHIP", "90"));
    bool isMajor = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    *value = isMajor ? chip / 10 : chip % 10;
    return isMajor || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
               ? CUDA_SUCCESS
               : CUDA_ERROR_NOT_SUPPORTED;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return callOnDevice(__func__, device, [&](CUctx_st &primary) {
    ++primary.references;
    *context = &primary;
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return callOnDevice(__func__, device, [&](CUctx_st &primary) {
    // Nobody checks what a destructor is told.
    if (--primary.references == 0 && (primary.resources != 0 || !contextStack.empty())) {
      refuse(CUDA_ERROR_UNKNOWN, "a context ends with resources left, or with one still current");
      std::abort();
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call(__func__, [&] {
    if (!context || context->references == 0)
      return CUDA_ERROR_INVALID_CONTEXT;
    contextStack.push_back(context);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPopCurrent(CUcontext *popped) {
  return callInContext(__func__, [&](CUcontext context) {
    *popped = context;
    contextStack.pop_back();
    return CUDA_SUCCESS;
  });
}
