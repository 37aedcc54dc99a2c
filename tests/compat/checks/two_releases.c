/* Runs a released artifact and a new one of the same model. They share the runtime's symbols. */

#ifdef NEW_HEADER_FIRST
#include "fresh.h"
#endif
#include "stripes.h"
#ifndef NEW_HEADER_FIRST
#include "fresh.h"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(ingot_status status) {
  if (status == INGOT_OK)
    return;
  fprintf(stderr, "%s\n", ingot_last_error());
  exit(1);
}

/* The arguments are the folders of the two artifacts. */
int main(int argc, char **argv) {
  float image[STRIPES_IN_IMAGE_COUNT], directions[2][STRIPES_OUT_DIRECTION_COUNT];
  for (int i = 0; i < STRIPES_IN_IMAGE_COUNT; ++i)
    image[i] = (float)(i % 7 - 3) / 50;

  ingot_model *models[2];
  ingot_context *contexts[2];
  for (int i = 0; i < 2; ++i) {
    ingot_load_options options = {.size = sizeof options, .threads = 2};
    options.directory = i + 1 < argc ? argv[i + 1] : NULL;
    require(i == 0 ? stripes_load(&options, &models[i]) : fresh_load(&options, &models[i]));
    require(ingot_context_create(models[i], NULL, &contexts[i]));
  }
  require(stripes_run(contexts[0], image, directions[0]));
  require(fresh_run(contexts[1], image, directions[1]));
  if (fresh_run(contexts[0], image, directions[1]) == INGOT_OK)
    return 1;
#ifdef HAS_RANGES
  /* Whichever runtime a call reaches, its error can be read. */
  if (!strstr(ingot_last_error(), "another model"))
    return 2;
  float images[2][STRIPES_IN_IMAGE_COUNT], results[2][STRIPES_OUT_DIRECTION_COUNT];
  memcpy(images[0], image, sizeof image);
  memcpy(images[1], image, sizeof image);
  ingot_shape shape = {4, {2, 16, 15, 1}};
  if (fresh_run_shaped(contexts[1], &shape, images[0], results[0]) != INGOT_ERROR_SHAPE ||
      !strstr(ingot_last_error(), "axis 2 of 'image' is 15"))
    return 3;
  shape.sizes[2] = 16;
  require(fresh_run_shaped(contexts[1], &shape, images[0], results[0]));
  memcpy(directions[1], results[1], sizeof results[1]);
#endif

  for (int i = 0; i < 2; ++i) {
    printf("%.9g %.9g %.9g\n", directions[i][0], directions[i][1], directions[i][2]);
    ingot_context_destroy(contexts[i]);
    ingot_unload(models[i]);
  }
  return 0;
}
