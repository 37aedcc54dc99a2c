// oneDNN, loaded by path from the artifact's folder, so that a program needs no linker flags for
// it.

#ifndef INGOT_RUNTIME_ONEDNN_API_H
#define INGOT_RUNTIME_ONEDNN_API_H

#include "runtime/base/Support.h"
#include "runtime/include/Abi.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_threadpool.h>

#define INGOT_DNNL_FUNCTIONS(X)                                                                    \
  X(dnnl_convolution_backward_data_primitive_desc_create)                                          \
  X(dnnl_convolution_backward_weights_primitive_desc_create)                                       \
  X(dnnl_convolution_forward_primitive_desc_create)                                                \
  X(dnnl_engine_create)                                                                            \
  X(dnnl_engine_destroy)                                                                           \
  X(dnnl_matmul_primitive_desc_create)                                                             \
  X(dnnl_memory_create)                                                                            \
  X(dnnl_memory_desc_clone)                                                                        \
  X(dnnl_memory_desc_create_with_strides)                                                          \
  X(dnnl_memory_desc_create_with_tag)                                                              \
  X(dnnl_memory_desc_destroy)                                                                      \
  X(dnnl_memory_desc_equal)                                                                        \
  X(dnnl_memory_desc_get_size)                                                                     \
  X(dnnl_memory_destroy)                                                                           \
  X(dnnl_primitive_attr_create)                                                                    \
  X(dnnl_primitive_attr_destroy)                                                                   \
  X(dnnl_primitive_attr_set_fpmath_mode)                                                           \
  X(dnnl_primitive_attr_set_scratchpad_mode)                                                       \
  X(dnnl_primitive_create)                                                                         \
  X(dnnl_primitive_desc_destroy)                                                                   \
  X(dnnl_primitive_desc_query_md)                                                                  \
  X(dnnl_primitive_destroy)                                                                        \
  X(dnnl_primitive_execute)                                                                        \
  X(dnnl_reorder_primitive_desc_create)                                                            \
  X(dnnl_stream_destroy)                                                                           \
  X(dnnl_threadpool_interop_set_max_concurrency)                                                   \
  X(dnnl_threadpool_interop_stream_create)

namespace ingot::runtime {

struct DnnlApi {
  DnnlApi() = default;
  DnnlApi(const DnnlApi &) = delete;
  DnnlApi &operator=(const DnnlApi &) = delete;
  ~DnnlApi();
  /// Loads the library, and makes the engine and attributes that all primitives share.
  ingot_status load(const char *directory);

  INGOT_DNNL_FUNCTIONS(INGOT_DECLARE_FUNCTION)

  dnnl_engine_t engine = nullptr;
  dnnl_primitive_attr_t attributes = nullptr;
};

/// Turns oneDNN's status into ours; `action` completes "oneDNN cannot ...".
ingot_status check(dnnl_status_t status, const char *action);

} // namespace ingot::runtime

#endif
