/* The Ingot runtime: load a compiled model, make a context for each thread, and run.
 *
 * Every artifact holds this runtime, and its generated header adds typed run functions.
 * Option structs begin with their own size, so they can grow: set `size` to `sizeof` the struct
 * and leave unused fields zero. A null pointer selects all defaults. */

#ifndef INGOT_H
#define INGOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define INGOT_API __attribute__((visibility("default")))

typedef enum ingot_status {
  INGOT_OK = 0,
  INGOT_ERROR_ARGUMENT = 1, /* a pointer, name, type or option is wrong */
  INGOT_ERROR_RESOURCE = 2, /* memory or threads ran out */
  INGOT_ERROR_CPU = 3,      /* this CPU lacks an instruction set that the model uses */
  INGOT_ERROR_WEIGHTS = 4,  /* the weights file is missing, truncated or from another compile */
  INGOT_ERROR_VERSION = 5,  /* the model needs a newer runtime than the one linked first */
  INGOT_ERROR_LIBRARY = 6,  /* oneDNN or cuBLAS could not be loaded, or failed */
  INGOT_ERROR_ORDER = 7,    /* a backward call does not follow a forward call */
  /* For models that use CUDA: */
  INGOT_ERROR_NO_DRIVER = 8,
  INGOT_ERROR_OLD_DRIVER = 9,
  INGOT_ERROR_NO_DEVICE = 10,
  INGOT_ERROR_CHIP = 11,          /* the GPU is older than all that the model has code for */
  INGOT_ERROR_DEVICE_MEMORY = 12, /* the GPU's memory ran out */
  INGOT_ERROR_DEVICE = 13,        /* any other failure of the driver or a kernel */

  INGOT_ERROR_SHAPE = 14, /* the model was not compiled for these shapes */
  INGOT_ERROR_VALUE = 15, /* an index was out of range, and the outputs mean nothing */
  INGOT_ERROR_RANKS = 16  /* a sum over ranks failed */
} ingot_status;

/* The cause of this thread's latest failure. */
INGOT_API const char *ingot_last_error(void);

/* ---- Programs: what was compiled. `<name>_program()` in the generated header gives one. ---- */

typedef struct ingot_program ingot_program;

typedef enum ingot_dtype {
  INGOT_F16 = 0,
  INGOT_BF16 = 1,
  INGOT_F32 = 2,
  INGOT_F64 = 3,
  INGOT_BOOL = 4, /* one byte, 0 or 1 */
  INGOT_I8 = 5,
  INGOT_U8 = 6,
  INGOT_I16 = 7,
  INGOT_U16 = 8,
  INGOT_I32 = 9,
  INGOT_U32 = 10,
  INGOT_I64 = 11
} ingot_dtype;

enum {
  INGOT_TENSOR_STATE = 1,    /* an output that is read before it is written */
  INGOT_TENSOR_BACKWARD = 2, /* only the backward pass touches it */
  INGOT_TENSOR_STORED = 4,   /* the weights file has a value for it: see ingot_stored_value */
  INGOT_TENSOR_OPTIMIZER = 8 /* an optimiser's own state, which starts as zeros */
};

/* A dense, row-major input or output, as the first variant has it. */
typedef struct ingot_tensor_info {
  const char *name;
  int64_t dtype; /* an ingot_dtype */
  int64_t rank;
  const int64_t *shape;
  int64_t bytes;
  int64_t flags;
  int64_t cuda_device; /* N if it belongs to cuda:N, and -1 if to a CPU */
} ingot_tensor_info;

INGOT_API size_t ingot_input_count(const ingot_program *program);
INGOT_API size_t ingot_output_count(const ingot_program *program);
/* Null past the last. */
INGOT_API const ingot_tensor_info *ingot_input(const ingot_program *program, size_t index);
INGOT_API const ingot_tensor_info *ingot_output(const ingot_program *program, size_t index);
/* The index of the tensor with this name, or -1. */
INGOT_API ptrdiff_t ingot_find_input(const ingot_program *program, const char *name);
INGOT_API ptrdiff_t ingot_find_output(const ingot_program *program, const char *name);
/* The host memory that one context needs for intermediate values. */
INGOT_API size_t ingot_arena_bytes(const ingot_program *program);
#define INGOT_ARENA_ALIGNMENT 64
/* The number of kernels, copies and waits, over all variants. */
INGOT_API size_t ingot_step_count(const ingot_program *program);

/* ---- Shapes. A program has a variant for each set of shapes that it was compiled for. ---- */

#define INGOT_MAX_RANK 32

typedef struct ingot_shape {
  int64_t rank; /* negative for an input whose shape is to follow from the others' */
  int64_t sizes[INGOT_MAX_RANK];
} ingot_shape;

INGOT_API size_t ingot_variant_count(const ingot_program *program);
/* Writes a shape for each input and each output. Either list may be null. */
INGOT_API ingot_status ingot_variant_shapes(const ingot_program *program, size_t variant,
                                            ingot_shape *inputs, ingot_shape *outputs);
/* Fails unless the program can run on `inputs`. Completes them, and writes the outputs' shapes. */
INGOT_API ingot_status ingot_resolve_shapes(const ingot_program *program, ingot_shape *inputs,
                                            ingot_shape *outputs);

/* ---- Thread pools. Any contexts, of any models, may share one. ---- */

/* To supply your own threads, embed this struct in yours. `run` calls `task(argument, i)` once
 * for each i below `count`, on any threads, and returns when all have. Tasks never wait for one
 * another, so running them in turn is correct. */
typedef struct ingot_pool {
  void (*run)(struct ingot_pool *pool, int count, void (*task)(void *, int), void *argument);
} ingot_pool;

/* `threads` includes the caller's; 0 means all that affinity and the container's quota allow. */
INGOT_API ingot_status ingot_pool_create(int threads, ingot_pool **pool);
/* Only for pools from ingot_pool_create. */
INGOT_API void ingot_pool_destroy(ingot_pool *pool);

/* ---- Models: a program with its weights. Read-only, and safe to share between threads. ---- */

typedef struct ingot_model ingot_model;

typedef struct ingot_load_options {
  size_t size;
  /* The artifact's folder. By default, that of the library or program that holds the model. */
  const char *directory;
  /* How many threads each run uses; 0 as for ingot_pool_create. */
  int threads;
  /* The pool for this model's contexts. By default the model makes its own. */
  ingot_pool *pool;
} ingot_load_options;

INGOT_API ingot_status ingot_load(const ingot_program *program, const ingot_load_options *options,
                                  ingot_model **model);
/* Destroy the model's contexts first. */
INGOT_API void ingot_unload(ingot_model *model);
/* The value that a trained weight or a piece of state had when compiled; null for others. */
INGOT_API const void *ingot_stored_value(const ingot_model *model, const ingot_tensor_info *tensor);

/* ---- Ranks: the processes that share a training step compiled with --distributed. ---- */

/* Embed this struct in yours. One sum runs at a time, and every rank begins the same sums in the
 * same order. The functions return 0 unless they fail. */
typedef struct ingot_ranks {
  int count;
  /* Begins to replace `data` by its sum over the ranks, as MPI_Iallreduce does in place. */
  int (*begin_sum)(struct ingot_ranks *ranks, void *data, size_t elements, ingot_dtype dtype);
  /* Called between kernels while a sum runs; may be null. */
  int (*progress)(struct ingot_ranks *ranks);
  int (*wait)(struct ingot_ranks *ranks);
} ingot_ranks;

/* ---- Contexts: the memory of one run at a time. ---- */

typedef struct ingot_context ingot_context;

typedef struct ingot_context_options {
  size_t size;
  /* Memory to use as the arena, aligned to INGOT_ARENA_ALIGNMENT. By default it is allocated. */
  void *arena;
  size_t arena_bytes;
  /* In place of the model's pool. */
  ingot_pool *pool;
  /* Entry N is the CUstream or cudaStream_t for cuda:N; where null, the context makes its own.
   * A run that needs nothing but one GPU's memory then returns once its work is on that stream. */
  void *const *cuda_streams;
  size_t cuda_stream_count;
  /* By default this process is the only one. */
  ingot_ranks *ranks;
} ingot_context_options;

INGOT_API ingot_status ingot_context_create(const ingot_model *model,
                                            const ingot_context_options *options,
                                            ingot_context **context);
INGOT_API void ingot_context_destroy(ingot_context *context);
/* Fails unless the context belongs to a model of this program. */
INGOT_API ingot_status ingot_check_context(const ingot_context *context,
                                           const ingot_program *program);

INGOT_API int ingot_rank_count(const ingot_context *context);

typedef enum ingot_pass {
  INGOT_PASS_ALL = 0,
  /* Tensors with INGOT_TENSOR_BACKWARD may be null. */
  INGOT_PASS_FORWARD = 1,
  /* Once after each forward call, with its inputs unchanged. Its outputs may be null. */
  INGOT_PASS_BACKWARD = 2
} ingot_pass;

typedef struct ingot_run_options {
  size_t size;
  ingot_pass pass;
  /* Decides every random number of the run. A backward call uses its forward call's. */
  uint64_t seed;
  /* If set, receives the time of each step that runs: ingot_step_count entries. */
  double *step_seconds;
  /* One for each input; by default the first variant's. A backward call uses its forward call's. */
  const ingot_shape *shapes;
} ingot_run_options;

/* Takes one pointer for each input and output, in order. A null input with a stored value takes
 * that value. No output may overlap another tensor. A GPU's tensor may be in host or CUDA memory.
 */
INGOT_API ingot_status ingot_run(ingot_context *context, const void *const *inputs,
                                 void *const *outputs, const ingot_run_options *options);

/* ---- State: memory for all outputs with INGOT_TENSOR_STATE, each on its own device. ---- */

typedef struct ingot_state ingot_state;

/* Each tensor starts from its stored value, or else as zeros. Destroy it before its model. */
INGOT_API ingot_status ingot_state_create(const ingot_model *model, ingot_state **state);
INGOT_API void ingot_state_destroy(ingot_state *state);
/* Copy the output with this index. Work on a stream of your own must have ended. */
INGOT_API ingot_status ingot_state_read(const ingot_state *state, size_t output, void *data);
INGOT_API ingot_status ingot_state_write(ingot_state *state, size_t output, const void *data);

/* As ingot_run, with the outputs that are state taken from `state`. */
INGOT_API ingot_status ingot_run_with_state(ingot_context *context, ingot_state *state,
                                            const void *const *inputs, void *const *outputs,
                                            const ingot_run_options *options);

#ifdef __cplusplus
}
#endif

#endif
