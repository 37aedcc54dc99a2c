/* Runs artifacts, compares their outputs with stored values, and perhaps times them. It stops at
 * the first failure. Each line of its input names one, with its tolerances:
 *
 *   FOLDER RELATIVE ABSOLUTE OF_LARGEST SECONDS
 *
 * FOLDER/<i>.in holds the bytes of tensor i, and FOLDER/<i>.out its expected values as doubles.
 * A short file repeats until the tensor is full. A large output with no period has FOLDER/<i>.some
 * instead, with the value of every SAMPLE_STEP-th element. */

#include "ingot.h"

#include <cuda.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SAMPLE_STEP = 101 };

static struct {
  char folder[256];
  double relative, absolute, of_largest, seconds;
} artifact;
static void *library;
/* Kept from one artifact to the next, so that it is made only once. */
static CUcontext primary;
#define API(name) ((__typeof__(&(name)))dlsym(library, #name))

static void require(int holds, const char *problem) {
  if (holds)
    return;
  printf("FAILED: %s %s\n", problem, library ? API(ingot_last_error)() : "");
  exit(1);
}
#define MUST(call) require((call) == 0, #call)

/* Whether the file exists. */
static int fill(void *memory, size_t bytes, size_t tensor, const char *suffix) {
  char name[512];
  snprintf(name, sizeof name, "%s/%zu.%s", artifact.folder, tensor, suffix);
  FILE *file = fopen(name, "rb");
  if (!file)
    return 0;
  size_t period = fread(memory, 1, bytes, file);
  fclose(file);
  require(period > 0 || bytes == 0, "a file is empty");
  for (size_t i = period; i < bytes; ++i)
    ((char *)memory)[i] = ((char *)memory)[i - period];
  return 1;
}

static double element(const ingot_tensor_info *info, const void *data, size_t i) {
  switch (info->dtype) {
  case INGOT_F16:
    return ((const _Float16 *)data)[i];
  case INGOT_F32:
    return ((const float *)data)[i];
  case INGOT_F64:
    return ((const double *)data)[i];
  case INGOT_I8:
    return ((const int8_t *)data)[i];
  case INGOT_I16:
    return ((const int16_t *)data)[i];
  case INGOT_U16:
    return ((const uint16_t *)data)[i];
  case INGOT_U32:
    return ((const uint32_t *)data)[i];
  case INGOT_I32:
    return ((const int32_t *)data)[i];
  case INGOT_I64:
    return (double)((const int64_t *)data)[i];
  default:
    require(info->dtype == INGOT_U8 || info->dtype == INGOT_BOOL, "an output's type is unknown");
    return ((const uint8_t *)data)[i];
  }
}

static void compare(const ingot_tensor_info *info, const void *data, size_t tensor) {
  size_t count = 1;
  for (int axis = 0; axis < info->rank; ++axis)
    count *= info->shape[axis];
  double *expected = calloc(count + 1, sizeof *expected);
  size_t step = fill(expected, count * sizeof *expected, tensor, "out") ? 1 : SAMPLE_STEP;
  require(step == 1 || fill(expected, count * sizeof *expected, tensor, "some"),
          "an output has no stored values");
  double largest = 0;
  for (size_t i = 0; i < count; ++i)
    if (isfinite(expected[i]) && fabs(expected[i]) > largest)
      largest = fabs(expected[i]);
  double allowed = artifact.absolute + artifact.of_largest * largest;
  for (size_t i = 0; i < count; i += step) {
    double actual = element(info, data, i), wanted = expected[i / step];
    if (isfinite(wanted) ? fabs(actual - wanted) <= allowed + artifact.relative * fabs(wanted)
                         : actual == wanted || (isnan(actual) && isnan(wanted)))
      continue;
    printf("FAILED: %s[%zu] is %.9g, not %.9g\n", info->name, i, actual, wanted);
    exit(1);
  }
  free(expected);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

struct Run {
  ingot_context *context;
  CUstream stream;
  void **tensors;
  size_t inputs;
  /* If set, the run is a copy of this many bytes from the first input to the first output. */
  size_t copied;
};

/* The least milliseconds for one run, when `group` of them are queued before each wait. */
static double least_time(struct Run run, int group, double seconds) {
  double least = INFINITY, deadline = now() + seconds;
  do {
    double start = now();
    for (int i = 0; i < group; ++i) {
      if (run.copied)
        MUST(cuMemcpyAsync((CUdeviceptr)run.tensors[run.inputs], (CUdeviceptr)run.tensors[0],
                           run.copied, run.stream));
      else
        MUST(API(ingot_run)(run.context, (const void *const *)run.tensors, run.tensors + run.inputs,
                            NULL));
    }
    MUST(cuStreamSynchronize(run.stream));
    least = fmin(least, (now() - start) / group * 1e3);
  } while (now() < deadline);
  return least;
}

/* On device memory and a stream of our own, for a model of one input and one output. */
static void measure(const ingot_program *program, ingot_model *model, const void *input,
                    double seconds) {
  size_t in_bytes = API(ingot_input)(program, 0)->bytes;
  size_t out_bytes = API(ingot_output)(program, 0)->bytes;
  CUdeviceptr in = 0, out = 0;
  struct Run run = {.inputs = 1};
  MUST(cuCtxPushCurrent(primary) || cuStreamCreate(&run.stream, CU_STREAM_NON_BLOCKING));
  MUST(cuMemAlloc(&in, in_bytes) || cuMemAlloc(&out, out_bytes) ||
       cuMemcpyAsync(in, (CUdeviceptr)input, in_bytes, run.stream));
  void *streams[] = {run.stream}, *tensors[] = {(void *)in, (void *)out};
  ingot_context_options options = {
      .size = sizeof options, .cuda_streams = streams, .cuda_stream_count = 1};
  MUST(API(ingot_context_create)(model, &options, &run.context));
  run.tensors = tensors;
  printf(", %.4f ms", least_time(run, 1, seconds));
  if (in_bytes == out_bytes) {
    double kernel = least_time(run, 10, seconds);
    run.copied = in_bytes;
    printf(", %.0f%% of copy bandwidth", 100 * least_time(run, 10, seconds) / kernel);
  }
  API(ingot_context_destroy)(run.context);
  MUST(cuMemFree(in) || cuMemFree(out) || cuStreamDestroy(run.stream) || cuCtxPopCurrent(&primary));
}

static void check_artifact(void) {
  char path[512];
  snprintf(path, sizeof path, "%s/libmodel.so", artifact.folder);
  library = dlopen(path, RTLD_NOW);
  require(library != NULL, library ? "" : dlerror());
  const ingot_program *program =
      ((const ingot_program *(*)(void))dlsym(library, "model_program"))();
  ingot_model *model;
  ingot_context *context;
  MUST(API(ingot_load)(program, NULL, &model) || API(ingot_context_create)(model, NULL, &context));

  size_t inputs = API(ingot_input_count)(program), all = inputs + API(ingot_output_count)(program);
  void **tensors = (void **)calloc(all, sizeof *tensors);
  /* The first run launches its kernels one by one, and the second replays them as a graph. */
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < all; ++i) {
      const ingot_tensor_info *info =
          i < inputs ? API(ingot_input)(program, i) : API(ingot_output)(program, i - inputs);
      tensors[i] = tensors[i] ? tensors[i] : malloc(info->bytes + 1);
      if (!fill(tensors[i], info->bytes, i, "in"))
        memset(tensors[i], 0xFF, info->bytes);
    }
    MUST(API(ingot_run)(context, (const void *const *)tensors, tensors + inputs, NULL));
    for (size_t i = inputs; i < all; ++i)
      compare(API(ingot_output)(program, i - inputs), tensors[i], i);
  }
  printf("ok");
  if (artifact.seconds > 0)
    measure(program, model, tensors[0], artifact.seconds);
  printf("\n");
  API(ingot_context_destroy)(context);
  API(ingot_unload)(model);
  for (size_t i = 0; i < all; ++i)
    free(tensors[i]);
  free((void *)tensors);
}

int main(void) {
  /* Reads no further than it has come, so that another process can go on after a failure. */
  setvbuf(stdin, NULL, _IONBF, 0);
  setvbuf(stdout, NULL, _IONBF, 0);
  CUdevice device;
  require(!cuInit(0) && !cuDeviceGet(&device, 0) && !cuDevicePrimaryCtxRetain(&primary, device),
          "there is no GPU");
  for (char line[512]; fgets(line, sizeof line, stdin);) {
    char *rest = line + strcspn(line, " ");
    snprintf(artifact.folder, sizeof artifact.folder, "%.*s", (int)(rest - line), line);
    artifact.relative = strtod(rest, &rest);
    artifact.absolute = strtod(rest, &rest);
    artifact.of_largest = strtod(rest, &rest);
    artifact.seconds = strtod(rest, &rest);
    printf("%-56s ", artifact.folder);
    check_artifact();
  }
  return 0;
}
