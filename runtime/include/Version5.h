/* An artifact with tables of version 5 has this at the end of its ingot.h.
 *
 * The models in a program share the runtime that the linker finds first, and that of an earlier
 * release cannot read such tables. So the functions that do are called by names that it lacks. */

#ifndef INGOT_VERSION_5_H
#define INGOT_VERSION_5_H

#include "ingot.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ingot_named_tensor;

INGOT_API __typeof__(ingot_variant_count) ingot_variant_count_v5;
INGOT_API __typeof__(ingot_variant_shapes) ingot_variant_shapes_v5;
INGOT_API __typeof__(ingot_resolve_shapes) ingot_resolve_shapes_v5;
INGOT_API __typeof__(ingot_load) ingot_load_v5;
INGOT_API __typeof__(ingot_context_create) ingot_context_create_v5;
INGOT_API __typeof__(ingot_run) ingot_run_v5;
INGOT_API __typeof__(ingot_state_create) ingot_state_create_v5;
INGOT_API __typeof__(ingot_state_read) ingot_state_read_v5;
INGOT_API __typeof__(ingot_state_write) ingot_state_write_v5;
INGOT_API __typeof__(ingot_run_with_state) ingot_run_with_state_v5;
INGOT_API ingot_status ingot_run_dlpack_v5(ingot_context *context,
                                           const struct ingot_named_tensor *inputs,
                                           size_t input_count,
                                           const struct ingot_named_tensor *outputs,
                                           size_t output_count, const ingot_run_options *options);

#define ingot_variant_count ingot_variant_count_v5
#define ingot_variant_shapes ingot_variant_shapes_v5
#define ingot_resolve_shapes ingot_resolve_shapes_v5
#define ingot_load ingot_load_v5
#define ingot_context_create ingot_context_create_v5
#define ingot_run ingot_run_v5
#define ingot_state_create ingot_state_create_v5
#define ingot_state_read ingot_state_read_v5
#define ingot_state_write ingot_state_write_v5
#define ingot_run_with_state ingot_run_with_state_v5
#define ingot_run_dlpack ingot_run_dlpack_v5

#ifdef __cplusplus
}
#endif

#endif
