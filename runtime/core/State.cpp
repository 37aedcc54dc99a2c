#include "runtime/core/State.h"

#include "runtime/core/Bridge.h"
#include "runtime/core/Program.h"

#include <cinttypes>

using namespace ingot;
using namespace ingot::runtime;

/// Enough for any variant; 0 unless the output is state.
int64_t ingot_state::bytesOf(size_t output) const {
  int64_t most = 0;
  for (const abi::Variant &variant : variantsOf(*model->program))
    if (const ingot_tensor_info &info = variant.tensors[model->program->inputCount + output].info;
        info.flags & INGOT_TENSOR_STATE)
      most = std::max({most, info.bytes, int64_t{1}});
  return most;
}

/// The gap keeps a weight and its averages, which have one size, in different sets of the cache.
int64_t ingot_state::roomOf(size_t output) const {
  return abi::padded(bytesOf(output)) + 5 * cacheLine;
}

ingot_status ingot_state::moveToGpu(size_t output) {
  const abi::GpuBridge &bridge = *model->program->gpu->bridge;
  int64_t gpu = ingot_output(model->program, output)->cuda_device;
  char *data = nullptr;
  if (ingot_status status = bridge.allocate(*model->gpus, gpu, bytesOf(output), &data))
    return status;
  places[output] = {data, gpu};
  return INGOT_OK;
}

ingot_status ingot_state::initialize(const ingot_model *loaded) {
  if (!loaded)
    return fail(INGOT_ERROR_ARGUMENT, "the model is null");
  model = loaded;
  size_t count = ingot_output_count(model->program), bytes = 0;
  for (size_t i = 0; i < count; ++i)
    bytes += roomOf(i);
  if (!places.allocate(count) || !memory.allocate(bytes))
    return outOfMemory();

  char *next = memory.begin();
  for (size_t i = 0; i < count; next += roomOf(i++)) {
    const ingot_tensor_info *info = ingot_output(model->program, i);
    if (!(info->flags & INGOT_TENSOR_STATE))
      continue;
    places[i].data = next;
    if (info->cuda_device >= 0 && model->program->abiVersion >= 3)
      if (ingot_status status = moveToGpu(i))
        return status;
  }
  return reset();
}

/// The room of a cache is left untouched, and so takes no memory until it is used.
ingot_status ingot_state::reset() {
  char *next = memory.begin();
  for (size_t i = 0; i < ingot_output_count(model->program); next += roomOf(i++)) {
    const ingot_tensor_info *info = ingot_output(model->program, i);
    if (info->flags & INGOT_TENSOR_CACHE)
      lengthOf(i) = 0;
    if (!places[i].data || info->flags & INGOT_TENSOR_CACHE)
      continue;
    std::memset(next, 0, bytesOf(i));
    if (const void *stored = ingot_stored_value(model, info))
      std::memcpy(next, stored, info->bytes);
    if (auto [data, gpu] = places[i]; gpu >= 0)
      if (ingot_status status =
              model->program->gpu->bridge->copy(*model->gpus, gpu, data, next, bytesOf(i)))
        return status;
  }
  return INGOT_OK;
}

ingot_state::~ingot_state() {
  for (const Place &place : places)
    if (place.gpu >= 0)
      model->program->gpu->bridge->release(*model->gpus, place.gpu, place.data);
}

ingot_state::Contents ingot_state::contentsOf(size_t output, int64_t length) const {
  const ingot_tensor_info &info = *ingot_output(model->program, output);
  for (const abi::Cache &cache : cachesOf(*model->program)) {
    if (std::cmp_not_equal(cache.output, output))
      continue;
    int64_t runs = 1, room = std::max<int64_t>(info.shape[cache.axis], 1);
    for (int64_t axis = 0; axis < cache.axis; ++axis)
      runs *= info.shape[axis];
    int64_t pitch = info.bytes / std::max<int64_t>(runs, 1);
    length = length < 0 ? lengthOf(output) : length;
    return {runs, pitch / room * length, pitch, cache.axis, length};
  }
  return {1, info.bytes, info.bytes};
}

ingot_status ingot_state::copy(size_t output, char *to, int64_t toPitch, const char *from,
                               int64_t fromPitch, const Contents &contents) const {
  if (contents.allBytes() == 0)
    return INGOT_OK;
  if (!to || !from)
    return fail(INGOT_ERROR_ARGUMENT, "the data for output %zu is null", output);
  if (places[output].gpu >= 0)
    return model->program->gpu->bridge->copy(*model->gpus, places[output].gpu, to, from,
                                             contents.bytes);
  for (int64_t run = 0; run < contents.runs; ++run)
    std::memcpy(to + run * toPitch, from + run * fromPitch, contents.bytes);
  return INGOT_OK;
}

ingot_status ingot_state::read(size_t output, void *data) const {
  Contents contents = contentsOf(output);
  return copy(output, static_cast<char *>(data), contents.bytes, places[output].data,
              contents.pitch, contents);
}

ingot_status ingot_state::write(size_t output, const void *data, const Contents &contents) {
  ingot_status status = copy(output, places[output].data, contents.pitch,
                             static_cast<const char *>(data), contents.bytes, contents);
  if (status == INGOT_OK && contents.axis >= 0)
    lengthOf(output) = contents.length;
  return status;
}

ingot_status ingot_state::copyFrom(const ingot_state &other) {
  char *next = memory.begin();
  for (size_t i = 0; i < ingot_output_count(model->program); next += roomOf(i++)) {
    if (!places[i].data)
      continue;
    // A GPU's tensor goes by way of its room on the host.
    Contents contents = other.contentsOf(i);
    ingot_status status =
        other.copy(i, next, contents.pitch, other.places[i].data, contents.pitch, contents);
    if (status == INGOT_OK && places[i].gpu >= 0)
      status = write(i, next, contents);
    if (status != INGOT_OK)
      return status;
    if (contents.axis >= 0)
      lengthOf(i) = contents.length;
  }
  return INGOT_OK;
}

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
