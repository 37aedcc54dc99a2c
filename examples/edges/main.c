/* Asks the compiled model whether an image's stripes are vertical or horizontal. */

#include "edges.h"

#include <stdio.h>

int main(void) {
  const int shape[] = EDGES_IN_IMAGE_SHAPE;
  float image[EDGES_IN_IMAGE_COUNT], direction[EDGES_OUT_DIRECTION_COUNT];
  for (int i = 0; i < EDGES_IN_IMAGE_COUNT; ++i)
    image[i] = (float)(i % shape[3] / 2 % 2); /* Vertical stripes, two pixels wide. */

  ingot_model *model = NULL;
  ingot_context *context = NULL;
  if (edges_load(NULL, &model) || ingot_context_create(model, NULL, &context) ||
      edges_run(context, image, direction)) {
    fprintf(stderr, "%s\n", ingot_last_error());
    return 1;
  }
  ingot_context_destroy(context);
  ingot_unload(model);

  /* One filter answers 4 everywhere and the other 0, so this is 1 / (1 + exp(-4)). */
  const float expected = 0.98201379f, error = direction[0] - expected;
  const int isRight = error > -1e-6f && error < 1e-6f;
  printf("vertical %.6f, horizontal %.6f: %s\n", direction[0], direction[1],
         isRight ? "as expected" : "WRONG");
  return !isRight;
}
