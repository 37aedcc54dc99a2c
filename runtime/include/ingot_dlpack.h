/* Running a model on DLPack tensors, by name. For bindings. */

#ifndef INGOT_DLPACK_H
#define INGOT_DLPACK_H

#include "dlpack/dlpack.h"
#include "ingot.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ingot_named_tensor {
  const char *name;
  const DLTensor *tensor;
} ingot_named_tensor;

/* As ingot_run, after checking each tensor's device, type, shape and strides. Copies nothing. */
INGOT_API ingot_status ingot_run_dlpack(ingot_context *context, const ingot_named_tensor *inputs,
                                        size_t input_count, const ingot_named_tensor *outputs,
                                        size_t output_count, const ingot_run_options *options);

#ifdef __cplusplus
}
#endif

#endif
