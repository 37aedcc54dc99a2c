/* Prints what `net` makes of a fixed input. */

#include "net.h"

#include <stdio.h>

int main(void) {
  static float data[NET_IN_DATA_COUNT], y[NET_OUT_Y_COUNT];
  for (int i = 0; i < NET_IN_DATA_COUNT; ++i)
    data[i] = (float)(i % 7 - 3);
  ingot_model *model = NULL;
  ingot_context *context = NULL;
  if (net_load(NULL, &model) || ingot_context_create(model, NULL, &context) ||
      net_run(context, data, y)) {
    fprintf(stderr, "%s\n", ingot_last_error());
    return 1;
  }
  for (int i = 0; i < NET_OUT_Y_COUNT; ++i)
    printf("%.9g\n", y[i]);
  ingot_context_destroy(context);
  ingot_unload(model);
  return 0;
}
