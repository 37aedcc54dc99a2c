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
  size_t count = ingot_output_count(model->program), bytes = count * sizeof(int64_t);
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
  for (int64_t run = 0; run < contents.runs; ++run, to += toPitch, from += fromPitch)
    if (places[output].gpu < 0)
      std::memcpy(to, from, contents.bytes);
    else if (ingot_status status = model->program->gpu->bridge->copy(
                 *model->gpus, places[output].gpu, to, from, contents.bytes))
      return status;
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
      status = copy(i, places[i].data, contents.pitch, next, contents.pitch, contents);
    if (status != INGOT_OK)
      return status;
    if (contents.axis >= 0)
      lengthOf(i) = contents.length;
  }
  return INGOT_OK;
}
