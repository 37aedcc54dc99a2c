/* Fits y = 2a - 3b + 1, beside an imagined second rank that has the same data. */

#include "line.h"

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      printf("line %d: %s\n", __LINE__, ingot_last_error());                                       \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static float *summed;
static size_t summedCount;
static int isBroken;

static int beginSum(ingot_ranks *ranks, void *data, size_t elements, ingot_dtype dtype) {
  CHECK(ranks->count == 2 && dtype == INGOT_F32 && !summed);
  summed = data;
  summedCount = elements;
  return 0;
}

/* Only now does the sum arrive, so a step that read it earlier would go wrong. */
static int waitForSum(ingot_ranks *ranks) {
  for (size_t i = 0; i < summedCount; ++i)
    summed[i] *= (float)ranks->count;
  summed = NULL;
  return isBroken;
}

int main(void) {
  const float data[] = {1, 0, 0, 1, -1, 0, 0, -1}, label[] = {3, -2, -1, 4};
  float y[LINE_OUT_Y_COUNT], loss = 0, bias[3], weights[2];
  ingot_ranks ranks = {2, beginSum, NULL, waitForSum};
  ingot_context_options options = {.size = sizeof options, .ranks = &ranks};
  ingot_model *model, *other;
  ingot_context *context;
  ingot_state *state, *foreign;
  CHECK(!line_load(NULL, &model) && !ingot_context_create(model, &options, &context));
  CHECK(!ingot_state_create(model, &state));
  const ptrdiff_t biasIndex = ingot_find_output(line_program(), "state.w1");

  /* The first call only accumulates. The second then moves the bias by the rate times 2 (b - 1). */
  bias[0] = 5;
  CHECK(!ingot_state_write(state, biasIndex, &bias[0]));
  for (int i = 1; i < 3; ++i) {
    CHECK(!line_train_step(context, state, data, label, 0.25f, y, &loss));
    CHECK(!ingot_state_read(state, biasIndex, &bias[i]));
  }
  CHECK(bias[1] == 5 && bias[2] > 2.9999f && bias[2] < 3.0001f);

  for (int i = 0; i < 100; ++i)
    CHECK(!line_train_step(context, state, data, label, 0.25f, y, &loss));
  CHECK(loss < 1e-8f && !ingot_state_read(state, biasIndex, bias));
  CHECK(!ingot_state_read(state, ingot_find_output(line_program(), "state.w0"), weights));
  printf("%.3f %.3f %.3f\n", weights[0], weights[1], bias[0]);

  CHECK(ingot_state_read(state, 0, y) == INGOT_ERROR_ARGUMENT);
  CHECK(ingot_state_read(state, (size_t)-1, y) == INGOT_ERROR_ARGUMENT);
  CHECK(line_train_step(context, NULL, data, label, 0.25f, y, &loss) == INGOT_ERROR_ARGUMENT);
  CHECK(!line_load(NULL, &other) && !ingot_state_create(other, &foreign));
  CHECK(line_train_step(context, foreign, data, label, 0.25f, y, &loss) == INGOT_ERROR_ARGUMENT);
  isBroken = 1;
  CHECK(line_train_step(context, state, data, label, 0.25f, y, &loss) == INGOT_ERROR_RANKS);

  ingot_state_destroy(foreign);
  ingot_state_destroy(state);
  ingot_context_destroy(context);
  ingot_unload(other);
  ingot_unload(model);
  return 0;
}
