/* Runs `net` on each kind of memory and stream that a caller may pass, and expects the same bits
 * every time. Prints the result; with an argument, it reads device memory from the host. */

#include "net.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      printf("line %d: %s (%s)\n", __LINE__, #condition, ingot_last_error());                      \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static float x[NET_IN_X_COUNT], expected[NET_OUT_Y_COUNT], y[NET_OUT_Y_COUNT];

static void copy(void *target, const void *source, size_t bytes, CUstream stream) {
  CHECK(!cuMemcpyAsync((CUdeviceptr)target, (CUdeviceptr)source, bytes, stream));
}

/* The input is copied on the stream and never waited for, so only the stream's order makes it
 * arrive. */
static void run_in(ingot_context *context, CUstream stream, float *in, float *out) {
  for (int i = 0; i < 3; ++i) {
    memset(y, 0, sizeof y);
    copy(out, y, sizeof y, stream);
    copy(in, x, sizeof x, stream);
    CHECK(!net_run(context, in, out));
    copy(y, out, sizeof y, stream);
    CHECK(!cuStreamSynchronize(stream));
    CHECK(memcmp((char *)y, (char *)expected, sizeof y) == 0);
  }
}

/* A caller's own graph, recorded after the context has had time to build one. */
static void record(ingot_context *context, CUstream stream, float *in, float *out) {
  CUgraph graph;
  CUgraphExec executable;
  CHECK(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(!net_run(context, in, out));
  CHECK(net_run(context, x, y) == INGOT_ERROR_ARGUMENT && strstr(ingot_last_error(), "recorded"));
  CHECK(!cuStreamEndCapture(stream, &graph) && !cuGraphInstantiateWithFlags(&executable, graph, 0));
  memset(y, 0, sizeof y);
  copy(out, y, sizeof y, stream);
  copy(in, x, sizeof x, stream);
  CHECK(!cuGraphLaunch(executable, stream));
  copy(y, out, sizeof y, stream);
  CHECK(!cuStreamSynchronize(stream) && memcmp((char *)y, (char *)expected, sizeof y) == 0);
  CHECK(!cuGraphExecDestroy(executable) && !cuGraphDestroy(graph));
}

/* Why the runtime never captures by itself: any thread may wait for the whole device. */
static void spoil_a_capture(CUstream stream) {
  CUgraph graph;
  CHECK(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  CHECK(cuCtxSynchronize() == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  CHECK(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

/* The input reaches the host's memory through a copy on the stream, which nobody waits for. */
static void run_after_copy(ingot_context *context, CUstream stream, float *device) {
  static float late[NET_IN_X_COUNT];
  memset(late, 0, sizeof late);
  copy(device, x, sizeof x, stream);
  copy(late, device, sizeof x, stream);
  CHECK(!net_run(context, late, y) && memcmp((char *)y, (char *)expected, sizeof y) == 0);
}

int main(int count, char **arguments) {
  (void)arguments;
  for (int i = 0; i < NET_IN_X_COUNT; ++i)
    x[i] = (float)(i % 7 - 3);
  ingot_model *model;
  ingot_context *context;
  CHECK(!net_load(NULL, &model) && !ingot_context_create(model, NULL, &context));
  CHECK(!net_run(context, x, expected));
  ingot_context_destroy(context);

  CUcontext first, second, popped;
  CUdeviceptr device, elsewhere;
  CUstream own, foreign;
  void *pinned;
  size_t bytes = 4 * (sizeof x + sizeof y);
  int gpus = 0;
  CHECK(!cuDeviceGetCount(&gpus) && !cuDevicePrimaryCtxRetain(&first, 0));
  CHECK(!cuDevicePrimaryCtxRetain(&second, gpus - 1));
  CHECK(!cuCtxPushCurrent(second) && !cuMemAlloc(&elsewhere, bytes));
  CHECK(!cuStreamCreate(&foreign, 0) && !cuCtxPopCurrent(&popped));
  CHECK(!cuCtxPushCurrent(first) && !cuMemAlloc(&device, bytes));
  CHECK(!cuMemHostAlloc(&pinned, bytes, 0) && !cuStreamCreate(&own, 0));
  if (count > 1)
    return *(volatile char *)device;

  spoil_a_capture(own);

  void *streams[] = {foreign};
  ingot_context_options options = {
      .size = sizeof options, .cuda_streams = streams, .cuda_stream_count = 1};
  CHECK(gpus == 1 || ingot_context_create(model, &options, &context) == INGOT_ERROR_ARGUMENT);
  for (int isLegacy = 0; isLegacy < 2; ++isLegacy) {
    streams[0] = isLegacy ? CU_STREAM_LEGACY : own;
    CHECK(!ingot_context_create(model, &options, &context));
    float *places[] = {(float *)device, (float *)device + 4, (float *)device + 1,
                       (float *)elsewhere, pinned};
    for (size_t i = 0; i < sizeof places / sizeof *places; ++i)
      run_in(context, streams[0], places[i], places[i] + NET_IN_X_COUNT);

    /* On device memory a run only queues its work. */
    fputs("begin\n", stderr);
    for (int i = 0; i < 5; ++i)
      CHECK(!net_run(context, (float *)device, (float *)device + NET_IN_X_COUNT));
    fputs("end\n", stderr);
    if (!isLegacy)
      record(context, own, (float *)device, (float *)device + NET_IN_X_COUNT);
    run_after_copy(context, streams[0], (float *)device);
    ingot_context_destroy(context);
  }
  CHECK(!ingot_context_create(model, NULL, &context));
  run_after_copy(context, CU_STREAM_LEGACY, (float *)device);
  ingot_context_destroy(context);
  ingot_unload(model);
  for (int i = 0; i < NET_OUT_Y_COUNT; ++i)
    printf("%.9g\n", expected[i]);
  return 0;
}
