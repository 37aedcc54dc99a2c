// What callers can do with a state between runs.

#include "runtime/core/Program.h"
#include "runtime/core/State.h"

#include <cinttypes>

using namespace ingot;
using namespace ingot::runtime;

static ingot_status checkOutput(const ingot_state *state, size_t output) {
  if (!state)
    return refuseNullState();
  return state->find(output) ? INGOT_OK
                             : fail(INGOT_ERROR_ARGUMENT, "output %zu is not state", output);
}

ingot_status ingot_state_create(const ingot_model *model, ingot_state **state) {
  return create<ingot_state>(state, model);
}
INGOT_SHARE_PLAIN_NAME(ingot_state_create);

INGOT_SHARED void ingot_state_destroy(ingot_state *state) { destroy(state); }

ingot_status ingot_state_read(const ingot_state *state, size_t output, void *data) {
  ingot_status status = checkOutput(state, output);
  return status ? status : state->read(output, data);
}
INGOT_SHARE_PLAIN_NAME(ingot_state_read);

ingot_status ingot_state_write(ingot_state *state, size_t output, const void *data) {
  ingot_status status = checkOutput(state, output);
  return status ? status : state->write(output, data, state->contentsOf(output));
}
INGOT_SHARE_PLAIN_NAME(ingot_state_write);

ingot_status ingot_state_shape(const ingot_state *state, size_t output, ingot_shape *shape) {
  if (ingot_status status = checkOutput(state, output))
    return status;
  if (!shape)
    return fail(INGOT_ERROR_ARGUMENT, "the shape is null");
  const ingot_tensor_info &info = *ingot_output(state->model->program, output);
  *shape = {info.rank, {}};
  std::copy_n(info.shape, info.rank, shape->sizes);
  if (ingot_state::Contents contents = state->contentsOf(output); contents.axis >= 0)
    shape->sizes[contents.axis] = contents.length;
  return INGOT_OK;
}

ingot_status ingot_state_write_shaped(ingot_state *state, size_t output, const void *data,
                                      const ingot_shape *shape) {
  if (ingot_status status = checkOutput(state, output))
    return status;
  const ingot_tensor_info &info = *ingot_output(state->model->program, output);
  if (!shape || shape->rank != info.rank)
    return fail(INGOT_ERROR_SHAPE, "'%s' must have %" PRId64 " axes", info.name, info.rank);
  int64_t varying = state->contentsOf(output).axis;
  for (int64_t axis = 0; axis < info.rank; ++axis)
    if (int64_t size = shape->sizes[axis];
        size > info.shape[axis] || size < (axis == varying ? 0 : info.shape[axis]))
      return fail(INGOT_ERROR_SHAPE,
                  "axis %" PRId64 " of '%s' is %" PRId64 ", but must be %s%" PRId64, axis,
                  info.name, size, axis == varying ? "in 0.." : "", info.shape[axis]);
  return state->write(output, data,
                      state->contentsOf(output, varying < 0 ? 0 : shape->sizes[varying]));
}

ingot_status ingot_state_reset(ingot_state *state) {
  return state ? state->reset() : refuseNullState();
}

int64_t ingot_state_length(const ingot_state *state) {
  int64_t longest = 0;
  if (state)
    for (const abi::Cache &cache : cachesOf(*state->model->program))
      longest = std::max(longest, state->lengthOf(cache.output));
  return longest;
}

static bool onlyGrows(const ingot_program &program, size_t output) {
  return std::ranges::all_of(variantsOf(program), [&](const abi::Variant &variant) {
    for (const abi::Cache &cache : cachesOf(program, variant))
      if (std::cmp_equal(cache.output, output))
        return cache.grows != 0;
    return false;
  });
}

ingot_status ingot_state_truncate(ingot_state *state, int64_t length) {
  if (!state)
    return refuseNullState();
  const ingot_program *program = state->model->program;
  for (size_t i = 0; i < ingot_output_count(program); ++i)
    if (state->find(i) && !onlyGrows(*program, i))
      return fail(INGOT_ERROR_ARGUMENT,
                  "the state cannot be shortened, since runs overwrite '%s'; copy it beforehand",
                  ingot_output(program, i)->name);
  if (length < 0 || length > ingot_state_length(state))
    return fail(INGOT_ERROR_ARGUMENT,
                "the state cannot be shortened to %" PRId64 ", since it holds %" PRId64, length,
                ingot_state_length(state));
  for (const abi::Cache &cache : cachesOf(*program))
    state->lengthOf(cache.output) = std::min(state->lengthOf(cache.output), length);
  return INGOT_OK;
}

ingot_status ingot_state_copy(ingot_state *to, const ingot_state *from) {
  if (!to || !from)
    return refuseNullState();
  if (to->model->program != from->model->program)
    return fail(INGOT_ERROR_ARGUMENT, "the two states belong to different programs");
  return to == from ? INGOT_OK : to->copyFrom(*from);
}
