#include "runtime/core/State.h"

#include "runtime/core/Bridge.h"
#include "runtime/core/Program.h"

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

ingot_status ingot_state::moveToGpu(size_t output) {
  const abi::GpuBridge &bridge = *model->program->gpu->bridge;
  int64_t gpu = ingot_output(model->program, output)->cuda_device;
  char *data = nullptr;
  if (ingot_status status = bridge.allocate(*model->gpus, gpu, bytesOf(output), &data))
    return status;
  const char *start = std::exchange(places[output], {data, gpu}).data;
  return bridge.copy(*model->gpus, gpu, data, start, bytesOf(output));
}

ingot_status ingot_state::initialize(const ingot_model *loaded) {
  if (!loaded)
    return fail(INGOT_ERROR_ARGUMENT, "the model is null");
  model = loaded;
  size_t count = ingot_output_count(model->program), bytes = 0;
  // The gap keeps a weight and its averages, which have one size, in different sets of the cache.
  auto roomOf = [&](size_t output) { return abi::padded(bytesOf(output)) + 5 * cacheLine; };
  for (size_t i = 0; i < count; ++i)
    bytes += roomOf(i);
  if (!places.allocate(count) || !memory.allocate(bytes))
    return outOfMemory();

  char *next = memory.begin();
  for (size_t i = 0; i < count; next += roomOf(i++)) {
    const ingot_tensor_info *info = ingot_output(model->program, i);
    if (!(info->flags & INGOT_TENSOR_STATE))
      continue;
    places[i].data = static_cast<char *>(std::memset(next, 0, bytesOf(i)));
    if (const void *stored = ingot_stored_value(model, info))
      std::memcpy(next, stored, info->bytes);
    if (info->cuda_device >= 0 && model->program->abiVersion >= 3)
      if (ingot_status status = moveToGpu(i))
        return status;
  }
  return INGOT_OK;
}

ingot_state::~ingot_state() {
  for (const Place &place : places)
    if (place.gpu >= 0)
      model->program->gpu->bridge->release(*model->gpus, place.gpu, place.data);
}

ingot_status ingot_state::copy(size_t output, void *to, const void *from) const {
  if (!to || !from)
    return fail(INGOT_ERROR_ARGUMENT, "output %zu is not state, or the data is null", output);
  int64_t bytes = ingot_output(model->program, output)->bytes;
  if (places[output].gpu >= 0)
    return model->program->gpu->bridge->copy(*model->gpus, places[output].gpu, to, from, bytes);
  std::memcpy(to, from, bytes);
  return INGOT_OK;
}

ingot_status ingot_state_create(const ingot_model *model, ingot_state **state) {
  return create<ingot_state>(state, model);
}
INGOT_SHARE_PLAIN_NAME(ingot_state_create);

INGOT_SHARED void ingot_state_destroy(ingot_state *state) { destroy(state); }

INGOT_SHARED ingot_status ingot_state_read(const ingot_state *state, size_t output, void *data) {
  return state ? state->copy(output, data, state->find(output))
               : fail(INGOT_ERROR_ARGUMENT, "the state is null");
}

INGOT_SHARED ingot_status ingot_state_write(ingot_state *state, size_t output, const void *data) {
  return state ? state->copy(output, state->find(output), data)
               : fail(INGOT_ERROR_ARGUMENT, "the state is null");
}
