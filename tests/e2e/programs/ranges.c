/* Runs y = tanh(x w) and its gradient for several numbers of rows. Each tensor ends where a page
 * begins that must not be touched. */

#define _GNU_SOURCE
#include "allocations.h"
#include "ingot_dlpack.h"
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  exit(fprintf(stderr, "line %d: %s\n", __LINE__, ingot_last_error()))

enum { IN = 8, OUT = 16, PAGE = 4096, ROOM = 64 * PAGE };

static char *map(size_t bytes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  CHECK(memory != MAP_FAILED);
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return memory;
}

/* Null if it is empty. */
static float *guarded(int64_t count) {
  char *end = map(ROOM + PAGE) + ROOM;
  CHECK(!mprotect(end, PAGE, PROT_NONE));
  return count > 0 ? (float *)end - count : NULL;
}

static size_t countResidentPages(char *memory, size_t bytes) {
  size_t pages = (bytes + PAGE - 1) / PAGE, resident = 0;
  unsigned char *flags = (unsigned char *)map(pages);
  CHECK(!mincore(memory, bytes, flags));
  for (size_t i = 0; i < pages; ++i)
    resident += flags[i] & 1;
  return resident;
}

static void runRows(ingot_context *context, int64_t rows, int prints) {
  float *x = guarded(rows * IN), *y = guarded(rows * OUT), *dy = guarded(rows * OUT);
  float *dx = guarded(rows * IN), *again = guarded(rows * IN);
  for (int i = 0; i < rows * IN; ++i)
    x[i] = (float)(i % 7 - 3) / 4;
  for (int i = 0; i < rows * OUT; ++i)
    dy[i] = 1;
  ingot_shape shapes[] = {{2, {rows, IN}}, {-1, {0}}};
  ingot_shape tooMany[] = {{2, {NET_DIM_N_MAX + 1, IN}}, {-1, {0}}};

  long before = allocations;
  CHECK(!net_run_shaped(context, shapes, x, dy, y, dx));
  /* A call that is refused leaves the forward call's sizes for the backward call. */
  CHECK(!net_forward_shaped(context, shapes, x, y));
  CHECK(net_forward_shaped(context, tooMany, x, y) == INGOT_ERROR_SHAPE);
  CHECK(!net_backward(context, x, dy, again));
  CHECK(allocations == before && (rows == 0 || !memcmp(dx, again, rows * IN * sizeof *dx)));

  int64_t in[] = {rows, IN}, out[] = {rows, OUT};
  DLTensor source = {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, in, NULL, 0};
  DLTensor result = {y, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, out, NULL, 0};
  ingot_named_tensor input = {"x", &source}, output = {"y", &result};
  ingot_run_options forward = {.size = sizeof forward, .pass = INGOT_PASS_FORWARD};
  CHECK(!ingot_run_dlpack(context, &input, 1, &output, 1, &forward));
  ++out[0];
  CHECK(ingot_run_dlpack(context, &input, 1, &output, 1, &forward) == INGOT_ERROR_SHAPE);

  for (int i = 0; prints && i < rows * (OUT + IN); ++i)
    printf("%.9g\n", i < rows * OUT ? y[i] : dx[i - rows * OUT]);
}

int main(void) {
  const ingot_range *n = ingot_dimension(net_program(), 0, 0);
  CHECK(!strcmp(n->name, NET_DIM_N_NAME) && n->least == NET_DIM_N_MIN && n->most == NET_DIM_N_MAX);
  CHECK(!ingot_dimension(net_program(), 0, 1) && NET_OUT_Y_COUNT_MAX == n->most * OUT);
  ingot_range range;
  CHECK(!ingot_output_range(net_program(), 0, 0, 1, &range) && !range.name && range.least == OUT);
  CHECK(ingot_input_range(net_program(), 0, 0, 2, &range) == INGOT_ERROR_ARGUMENT);

  ingot_model *model;
  ingot_context *context;
  ingot_load_options threads = {.size = sizeof threads, .threads = 2};
  ingot_context_options options = {
      .size = sizeof options, .arena = map(NET_ARENA_BYTES), .arena_bytes = NET_ARENA_BYTES};
  CHECK(!net_load(&threads, &model) && !ingot_context_create(model, &options, &context));
  runRows(context, 3, /*prints=*/1);
  CHECK(NET_ARENA_BYTES > 10000 * PAGE && countResidentPages(options.arena, NET_ARENA_BYTES) < 32);
  for (int64_t rows = 0; rows < 3000; rows += 1 + rows / 2)
    runRows(context, rows, /*prints=*/0);

  /* No size is assumed, and overlaps are judged at the run's own. */
  float both[2 * (IN + OUT)] = {0};
  ingot_shape two[] = {{2, {2, IN}}, {-1, {0}}};
  CHECK(net_forward_shaped(context, NULL, both, both + 2 * IN) == INGOT_ERROR_SHAPE);
  CHECK(strstr(ingot_last_error(), "the shape of 'x' must be given"));
  CHECK(!net_forward_shaped(context, two, both, both + 2 * IN));
  CHECK(net_forward_shaped(context, two, both, both + 2 * IN - 1) == INGOT_ERROR_ARGUMENT);
  ingot_context_destroy(context);
  ingot_unload(model);
  return 0;
}
