/* Runs `model` on the files in0, in1, ... of the current folder, and writes out0, out1, ...
 * An output that is state starts from its file, if there is one, or else from its stored value. */

#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *openTensor(const char *stem, size_t number, const char *mode) {
  char name[32];
  snprintf(name, sizeof name, "%s%zu", stem, number);
  return fopen(name, mode);
}

static void *readTensor(const ingot_model *model, const ingot_tensor_info *info, FILE *file) {
  void *data = calloc(1, info->bytes + 1);
  if (ingot_stored_value(model, info))
    memcpy(data, ingot_stored_value(model, info), info->bytes);
  if (file && fread(data, 1, info->bytes + 1, file) != (size_t)info->bytes)
    abort();
  return data;
}

int main(void) {
  const ingot_program *program = model_program();
  ingot_load_options options = {.size = sizeof options, .threads = 2};
  ingot_model *model = NULL;
  ingot_context *context = NULL;
  if (model_load(&options, &model) || ingot_context_create(model, NULL, &context))
    return puts(ingot_last_error()), 1;

  const void *inputs[ingot_input_count(program) + 1];
  void *outputs[ingot_output_count(program)];
  for (size_t i = 0; ingot_input(program, i); ++i)
    inputs[i] = readTensor(model, ingot_input(program, i), openTensor("in", i, "r"));
  for (size_t i = 0; ingot_output(program, i); ++i)
    outputs[i] = readTensor(model, ingot_output(program, i), openTensor("out", i, "r"));
  if (ingot_run(context, inputs, outputs, NULL))
    return puts(ingot_last_error()), 1;
  for (size_t i = 0; ingot_output(program, i); ++i)
    fwrite(outputs[i], 1, ingot_output(program, i)->bytes, openTensor("out", i, "w"));
  ingot_context_destroy(context);
  ingot_unload(model);
  return 0;
}
