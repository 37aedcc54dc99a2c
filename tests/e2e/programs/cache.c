/* Fills the cache of a small decoder, and prints the last token's logits. */

#include "allocations.h"
#include "ingot_dlpack.h"
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  exit(fprintf(stderr, "line %d: %s\n", __LINE__, ingot_last_error()))

enum { VOCABULARY = 272, WIDTH = 16, CAPACITY = 24, LONGEST_PART = 8, KEYS = 0, LOGITS = 1 };

static int64_t tokens[CAPACITY + 1], mask[CAPACITY + 1];
static float logits[LONGEST_PART][VOCABULARY];
static char saved[2][2 * CAPACITY * WIDTH * sizeof(float) + 1024];

static ingot_status readTokens(ingot_context *context, ingot_state *state, int64_t count) {
  int64_t past = ingot_state_length(state);
  ingot_shape shapes[] = {{2, {1, count}}, {2, {1, past + count}}};
  return net_run_shaped(context, state, shapes, tokens + past, mask, *logits);
}

static ingot_status readOneByName(ingot_context *context, ingot_state *state, float *result) {
  int64_t past = ingot_state_length(state);
  int64_t one[] = {1, 1}, all[] = {1, past + 1}, row[] = {1, 1, VOCABULARY};
  DLTensor ids = {tokens + past, {kDLCPU, 0}, 2, {kDLInt, 64, 1}, one, NULL, 0};
  DLTensor ones = {mask, {kDLCPU, 0}, 2, {kDLInt, 64, 1}, all, NULL, 0};
  DLTensor scores = {result, {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, row, NULL, 0};
  ingot_named_tensor inputs[] = {{"input_ids", &ids}, {"attention_mask", &ones}};
  ingot_named_tensor output = {"logits", &scores};
  return ingot_run_dlpack_with_state(context, state, inputs, 2, &output, 1, NULL);
}

static int areEqual(const ingot_state *one, const ingot_state *other) {
  size_t bytes = ingot_state_saved_bytes(one);
  CHECK(!ingot_state_save(one, saved[0], sizeof *saved));
  CHECK(!ingot_state_save(other, saved[1], sizeof *saved));
  return bytes == ingot_state_saved_bytes(other) && !memcmp(saved[0], saved[1], bytes);
}

static void checkShapes(ingot_context *context, const ingot_state *state) {
  int64_t flags = INGOT_TENSOR_STATE | INGOT_TENSOR_KEPT | INGOT_TENSOR_CACHE;
  const ingot_tensor_info *keys = ingot_output(net_program(), KEYS);
  CHECK(keys->flags == flags && keys->shape[2] == CAPACITY);

  ingot_shape held, inputs[] = {{2, {1, 2}}, {2, {1, ingot_state_length(state) + 2}}}, outputs[3];
  CHECK(!ingot_state_shape(state, KEYS, &held) && held.sizes[2] == ingot_state_length(state));
  CHECK(ingot_state_shape(state, LOGITS, &held) == INGOT_ERROR_ARGUMENT);
  CHECK(!ingot_resolve_shapes_with_state(state, inputs, outputs));
  CHECK(outputs[KEYS].sizes[2] == inputs[1].sizes[1] && outputs[LOGITS].sizes[1] == 2);

  inputs[1].sizes[1] = 2;
  CHECK(net_run_shaped(context, NULL, inputs, tokens, mask, *logits) == INGOT_ERROR_ARGUMENT);
}

int main(void) {
  for (int i = 0; i <= CAPACITY; ++i)
    tokens[i] = 11 * i, mask[i] = 1;
  ingot_model *model;
  ingot_context *context;
  ingot_state *state, *copy;
  ingot_load_options options = {.size = sizeof options, .threads = 2};
  CHECK(!net_load(&options, &model) && !ingot_context_create(model, NULL, &context));
  CHECK(!ingot_state_create(model, &state) && !ingot_state_create(model, &copy));

  long before = allocations;
  CHECK(!readTokens(context, state, 7) && !ingot_state_reset(state) && areEqual(state, copy));
  CHECK(!readTokens(context, state, 8) && !ingot_state_truncate(state, 6));
  CHECK(!readTokens(context, state, 8) && !readTokens(context, state, 1));
  CHECK(!ingot_state_copy(copy, state) && !ingot_state_copy(copy, copy) && areEqual(state, copy));
  CHECK(!readTokens(context, state, 8) && !areEqual(state, copy));
  CHECK(!ingot_state_restore(copy, saved[0], ingot_state_saved_bytes(state)));
  CHECK(allocations == before && ingot_state_length(copy) == CAPACITY - 1);

  float byName[VOCABULARY];
  CHECK(readTokens(context, state, 2) == INGOT_ERROR_FULL && areEqual(state, copy));
  CHECK(!readTokens(context, state, 1) && !readOneByName(context, copy, byName));
  CHECK(readTokens(context, state, 1) == INGOT_ERROR_FULL && areEqual(state, copy));
  CHECK(readOneByName(context, copy, byName) == INGOT_ERROR_FULL);
  CHECK(!memcmp(byName, *logits, sizeof byName));
  for (int i = 0; i < VOCABULARY; ++i)
    printf("%.9g\n", byName[i]);

  CHECK(ingot_state_save(state, saved[0], ingot_state_saved_bytes(state) - 1));
  CHECK(ingot_state_restore(state, NULL, 0) && ingot_state_copy(state, NULL));
  CHECK(ingot_state_truncate(state, CAPACITY + 1) && areEqual(state, copy));
  CHECK(!ingot_state_truncate(state, 5));
  checkShapes(context, state);

  ingot_state_destroy(copy);
  ingot_state_destroy(state);
  ingot_context_destroy(context);
  ingot_unload(model);
  return 0;
}
