#include "runtime/cuda/Staging.h"

namespace ingot::runtime {
namespace {

struct Whereabouts {
  /// A `CUmemorytype`; 0 for memory that the driver does not know.
  unsigned type = 0;
  int ordinal = 0;
  unsigned isManaged = 0;
};

ingot_status locate(const Gpu &gpu, const void *data, Whereabouts &found) {
  CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                 CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                 CU_POINTER_ATTRIBUTE_IS_MANAGED};
  void *answers[] = {&found.type, &found.ordinal, &found.isManaged};
  Gpu::Current current(gpu);
  return gpu.check(
      gpu.driver->cuPointerGetAttributes(std::size(asked), asked, answers, toAddress(data)),
      "tell where a tensor is");
}

} // namespace

ingot_status Route::choose(const GpuModel &model, void *&data) {
  constexpr uintptr_t kernelAlignment = 16;
  const ingot_tensor_info &info = tensor->info;
  outside = nullptr;
  if (!data)
    return INGOT_OK;
  if (queue && isInput && data == ingot_stored_value(model.model, &info)) {
    data = queue->gpu->weights + (tensor->storedOffset - queue->gpu->description->weightsOffset);
    return INGOT_OK;
  }

  Whereabouts where;
  if (ingot_status status = locate(queue ? *queue->gpu : model.gpus[0], data, where))
    return status;
  bool isOnGpu = where.type == CU_MEMORYTYPE_DEVICE;
  if (!queue)
    return isOnGpu && !where.isManaged
               ? fail(INGOT_ERROR_ARGUMENT, "'%s' belongs to a CPU, but is in a GPU's memory",
                      info.name)
               : INGOT_OK;
  if (isOnGpu && where.ordinal == info.cuda_device && toAddress(data) % kernelAlignment == 0)
    return INGOT_OK;

  outside = data;
  data = mirror;
  isPageable = where.type == 0;
  return INGOT_OK;
}

ingot_status Route::bringIn() {
  if (!outside || (!isInput && !(tensor->info.flags & INGOT_TENSOR_STATE)))
    return INGOT_OK;
  if (isPageable)
    std::memcpy(pinned, outside, bytes);
  return queue->copy(mirror, isPageable ? pinned : outside, bytes);
}

ingot_status Route::sendOut() {
  if (!outside || isInput)
    return INGOT_OK;
  return queue->copy(isPageable ? pinned : outside, mirror, bytes);
}

void Route::deliver() {
  if (outside && !isInput && isPageable)
    std::memcpy(outside, pinned, bytes);
}

} // namespace ingot::runtime
