/* Uses two models, `net` and `other`, as a service would. */

#define _GNU_SOURCE
#include "allocations.h"
#include "ingot_dlpack.h"
#include "net.h"
#include "other.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      printf("line %d: %s (%s)\n", __LINE__, #condition, ingot_last_error());                      \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static float input[NET_IN_DATA_COUNT], expected[NET_OUT_Y_COUNT];
static ingot_model *model;

static void checkRun(ingot_context *context) {
  float output[NET_OUT_Y_COUNT] = {0};
  CHECK(net_run(context, input, output) == INGOT_OK);
  CHECK(memcmp(output, expected, sizeof output) == 0);
}

static void *serve(void *options) {
  ingot_context *context = NULL;
  CHECK(ingot_context_create(model, options, &context) == INGOT_OK);
  for (int i = 0; i < 50; ++i)
    checkRun(context);
  ingot_context_destroy(context);
  return NULL;
}

static int lentTasks;
static void runBackwards(ingot_pool *pool, int count, void (*task)(void *, int), void *argument) {
  (void)pool;
  for (lentTasks += count; count-- > 0;)
    task(argument, count);
}

static void checkCallersMemoryAndThreads(void) {
  ingot_pool pool = {runBackwards};
  char *arena = aligned_alloc(INGOT_ARENA_ALIGNMENT, NET_ARENA_BYTES);
  ingot_context_options options = {
      .size = sizeof options, .arena = arena, .arena_bytes = NET_ARENA_BYTES, .pool = &pool};
  memset(arena, 0xFF, NET_ARENA_BYTES);
  serve(&options);
  CHECK(lentTasks > 0 && memchr(arena, 0, NET_ARENA_BYTES));

  ingot_context *context = NULL;
  --options.arena_bytes;
  CHECK(ingot_context_create(model, &options, &context) == INGOT_ERROR_ARGUMENT && !context);
  free(arena);
}

static void checkByName(ingot_context *context) {
  int64_t inShape[] = NET_IN_DATA_SHAPE, outShape[] = NET_OUT_Y_SHAPE;
  float output[NET_OUT_Y_COUNT] = {0};
  DLTensor in = {input, {kDLCPU, 0}, NET_IN_DATA_RANK, {kDLFloat, 32, 1}, inShape, NULL, 0};
  DLTensor out = {output, {kDLCPU, 0}, NET_OUT_Y_RANK, {kDLFloat, 32, 1}, outShape, NULL, 0};
  ingot_named_tensor inputs[] = {{"data", &in}}, outputs[] = {{"y", &out}};
  CHECK(ingot_run_dlpack(context, inputs, 1, outputs, 1, NULL) == INGOT_OK);
  CHECK(memcmp(output, expected, sizeof output) == 0);
  ++inShape[1];
  CHECK(ingot_run_dlpack(context, inputs, 1, outputs, 1, NULL) == INGOT_ERROR_SHAPE);
  CHECK(strstr(ingot_last_error(), "no code for 'data' (1, 17, 32, 32)"));
  CHECK(ingot_run_dlpack(context, NULL, 0, outputs, 1, NULL) == INGOT_ERROR_ARGUMENT);
}

static void checkOtherModel(const char *directory, ingot_context *foreign) {
  /* An older program's options end before the fields that it does not know. */
  ingot_load_options options = {offsetof(ingot_load_options, threads), directory, -1, NULL};
  ingot_model *other = NULL;
  ingot_context *context = NULL;
  float x[] = {-1, 2}, y[2];
  CHECK(other_load(&options, &other) == INGOT_OK);
  CHECK(ingot_context_create(other, NULL, &context) == INGOT_OK);
  CHECK(other_run(context, x, y) == INGOT_OK && y[0] == 0 && y[1] == 2);
  CHECK(other_run(foreign, x, y) == INGOT_ERROR_ARGUMENT);
  CHECK(other_run(context, x, x) == INGOT_ERROR_ARGUMENT);
  CHECK(other_run(context, NULL, y) == INGOT_ERROR_ARGUMENT);
  ingot_context_destroy(context);
  ingot_unload(other);
}

/* Takes the models' folders, if they cannot find them by themselves. */
int main(int argc, char **argv) {
  for (int i = 0; i < NET_IN_DATA_COUNT; ++i)
    input[i] = (float)(i % 7 - 3);
  ingot_load_options options = {sizeof options, argc > 2 ? argv[1] : NULL, 2, NULL};
  ingot_context *context = NULL;
  CHECK(net_load(&options, &model) == INGOT_OK);
  CHECK(ingot_context_create(model, NULL, &context) == INGOT_OK);

  long before = allocations;
  CHECK(before > 0 && net_run(context, input, expected) == INGOT_OK);
  long during = allocations - before;
  for (int i = 0; i < NET_IN_DATA_COUNT; ++i)
    CHECK(input[i] == (float)(i % 7 - 3));

  pthread_t threads[4];
  for (int i = 0; i < 4; ++i)
    CHECK(pthread_create(&threads[i], NULL, serve, NULL) == 0);
  for (int i = 0; i < 4; ++i)
    pthread_join(threads[i], NULL);
  checkCallersMemoryAndThreads();
  checkByName(context);
  checkOtherModel(argc > 2 ? argv[2] : NULL, context);

  int status = 0;
  if (fork() == 0) {
    checkRun(context);
    _exit(0);
  }
  CHECK(wait(&status) > 0 && status == 0);

  ingot_context_destroy(context);
  ingot_unload(model);
  printf("%ld\n", during);
  for (int i = 0; i < NET_OUT_Y_COUNT; ++i)
    printf("%.9g\n", expected[i]);
  return 0;
}
