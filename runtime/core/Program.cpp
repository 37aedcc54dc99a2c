// Questions about a compiled program, answered from its tables.

#include "runtime/include/Abi.h"

#include <cstring>

size_t ingot_input_count(const ingot_program *program) { return program->inputCount; }
size_t ingot_output_count(const ingot_program *program) { return program->outputCount; }
size_t ingot_arena_bytes(const ingot_program *program) { return program->arenaBytes; }
size_t ingot_step_count(const ingot_program *program) { return program->stepCount; }

const char *ingot_chosen_cpu(const ingot_program *program) {
  return program->abiVersion >= 4 ? program->cpu : nullptr;
}

const ingot_tensor_info *ingot_input(const ingot_program *program, size_t index) {
  return index < ingot_input_count(program) ? &program->variants->tensors[index].info : nullptr;
}

const ingot_tensor_info *ingot_output(const ingot_program *program, size_t index) {
  return index < ingot_output_count(program)
             ? &program->variants->tensors[program->inputCount + index].info
             : nullptr;
}

static ptrdiff_t find(const ingot::abi::Tensor *tensors, int64_t count, const char *name) {
  for (int64_t i = 0; name && i < count; ++i)
    if (std::strcmp(tensors[i].info.name, name) == 0)
      return i;
  return -1;
}

ptrdiff_t ingot_find_input(const ingot_program *program, const char *name) {
  return find(program->variants->tensors, program->inputCount, name);
}

ptrdiff_t ingot_find_output(const ingot_program *program, const char *name) {
  return find(program->variants->tensors + program->inputCount, program->outputCount, name);
}
