// cuDNN's functions, and the descriptors of its graph API.

#ifndef INGOT_RUNTIME_CUDA_DNNAPI_H
#define INGOT_RUNTIME_CUDA_DNNAPI_H

#include "runtime/base/Support.h"

#include <cudnn.h>

#define INGOT_CUDNN_FUNCTIONS(X)                                                                   \
  X(cudnnActivationBackward)                                                                       \
  X(cudnnActivationForward)                                                                        \
  X(cudnnBackendCreateDescriptor)                                                                  \
  X(cudnnBackendDestroyDescriptor)                                                                 \
  X(cudnnBackendExecute)                                                                           \
  X(cudnnBackendFinalize)                                                                          \
  X(cudnnBackendGetAttribute)                                                                      \
  X(cudnnBackendSetAttribute)                                                                      \
  X(cudnnCreate)                                                                                   \
  X(cudnnCreateActivationDescriptor)                                                               \
  X(cudnnCreateTensorDescriptor)                                                                   \
  X(cudnnDestroy)                                                                                  \
  X(cudnnDestroyActivationDescriptor)                                                              \
  X(cudnnDestroyTensorDescriptor)                                                                  \
  X(cudnnGetErrorString)                                                                           \
  X(cudnnSetActivationDescriptor)                                                                  \
  X(cudnnSetStream)                                                                                \
  X(cudnnSetTensor4dDescriptor)

namespace ingot::runtime {

struct DnnApi {
  ingot_status load() {
    void *library = dlopen("libcudnn.so.9", RTLD_NOW | RTLD_LOCAL);
    if (!library)
      return fail(INGOT_ERROR_LIBRARY,
                  "cannot load cuDNN 9 (%s); install it, or compile with --backend generated",
                  dlerror());
    INGOT_CUDNN_FUNCTIONS(INGOT_RESOLVE_FUNCTION)
    return INGOT_OK;
  }

  /// `action` completes "cuDNN cannot ...".
  ingot_status check(cudnnStatus_t status, const char *action) const {
    if (status == CUDNN_STATUS_SUCCESS)
      return INGOT_OK;
    return fail(status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
                    ? INGOT_ERROR_DEVICE_MEMORY
                    : INGOT_ERROR_LIBRARY,
                "cuDNN cannot %s: %s", action, cudnnGetErrorString(status));
  }

  INGOT_CUDNN_FUNCTIONS(INGOT_DECLARE_FUNCTION)
};

inline cudnnDataType_t toDnnType(int64_t type) {
  if (type == INGOT_F32)
    return CUDNN_DATA_FLOAT;
  return type == INGOT_F16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

/// Keeps its first failure and does nothing after it. One that is given a failed one fails too.
class DnnDescriptor {
public:
  DnnDescriptor() = default;
  DnnDescriptor(const DnnDescriptor &) = delete;
  DnnDescriptor &operator=(const DnnDescriptor &) = delete;
  ~DnnDescriptor() { clear(); }

  /// In place of what it has described so far.
  DnnDescriptor &start(const DnnApi &library, cudnnBackendDescriptorType_t type) {
    clear();
    api = &library;
    status = api->cudnnBackendCreateDescriptor(type, &handle);
    return *this;
  }

  DnnDescriptor &setAll(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                        int64_t count, const void *values) {
    status = status ? status : api->cudnnBackendSetAttribute(handle, name, type, count, values);
    return *this;
  }

  template <typename T>
  DnnDescriptor &set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    return setAll(name, type, 1, static_cast<const void *>(&value));
  }

  DnnDescriptor &set(cudnnBackendAttributeName_t name, int64_t value) {
    return set(name, CUDNN_TYPE_INT64, value);
  }

  DnnDescriptor &set(cudnnBackendAttributeName_t name, const DnnDescriptor &part) {
    status = status ? status : part.status;
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.handle);
  }

  cudnnStatus_t finalize() { return status = status ? status : api->cudnnBackendFinalize(handle); }

  /// How many values there are; 0 after a failure. `values` has room for `most`.
  int64_t get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t most,
              void *values) {
    int64_t count = 0;
    status =
        status ? status : api->cudnnBackendGetAttribute(handle, name, type, most, &count, values);
    return status ? 0 : count;
  }

  cudnnBackendDescriptor_t handle = nullptr;
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;

private:
  void clear() {
    if (handle)
      api->cudnnBackendDestroyDescriptor(std::exchange(handle, nullptr));
  }

  const DnnApi *api = nullptr;
};

} // namespace ingot::runtime

#endif
