/* Runs a model that was compiled for batches of 2 and 4 on other sizes. */

#include "ingot_dlpack.h"
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  exit(fprintf(stderr, "line %d: %s\n", __LINE__, ingot_last_error()))

enum { BATCH = 7, PIXELS = 50, CLASSES = 3 };

int main(void) {
  ingot_model *model;
  ingot_context *context;
  CHECK(!net_load(NULL, &model) && !ingot_context_create(model, NULL, &context));
  float data[BATCH * PIXELS], y[BATCH * CLASSES], again[BATCH * CLASSES];
  for (int i = 0; i < BATCH * PIXELS; ++i)
    data[i] = (float)(i % 11 - 5);

  ingot_shape in, out;
  CHECK(ingot_variant_count(net_program()) == 2);
  CHECK(!ingot_variant_shapes(net_program(), 1, &in, &out) && in.sizes[0] == 4);
  in.sizes[0] = BATCH;
  CHECK(!ingot_resolve_shapes(net_program(), &in, &out));
  CHECK(out.rank == 2 && out.sizes[0] == BATCH && out.sizes[1] == CLASSES);
  CHECK(!net_run_shaped(context, &in, data, y));
  /* The whole batch counts when looking for overlaps. */
  CHECK(net_run_shaped(context, &in, data, data + 5 * PIXELS) == INGOT_ERROR_ARGUMENT);

  DLTensor image = {data, {kDLCPU, 0}, 4, {kDLFloat, 32, 1}, in.sizes, NULL, 0};
  DLTensor result = {again, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, out.sizes, NULL, 0};
  ingot_named_tensor input = {"data", &image}, output = {"y", &result};
  CHECK(!ingot_run_dlpack(context, &input, 1, &output, 1, NULL) && !memcmp(y, again, sizeof y));
  out.sizes[0] = 4;
  CHECK(ingot_run_dlpack(context, &input, 1, &output, 1, NULL) == INGOT_ERROR_SHAPE);

  /* Neither a padded batch nor the plain call writes past its rows. */
  in.sizes[0] = 1;
  again[CLASSES] = again[2 * CLASSES] = -1;
  CHECK(!net_run_shaped(context, &in, data, again) && again[CLASSES] == -1);
  CHECK(!net_run(context, data, again) && again[CLASSES] >= 0 && again[2 * CLASSES] == -1);
  in.sizes[0] = 0;
  CHECK(net_run_shaped(context, &in, data, again) == INGOT_ERROR_SHAPE);

  for (int i = 0; i < BATCH * CLASSES; ++i)
    printf("%.9g\n", y[i]);
  ingot_context_destroy(context);
  ingot_unload(model);
  return 0;
}
