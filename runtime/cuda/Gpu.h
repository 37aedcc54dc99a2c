// What a model holds on each GPU: its code and its weights.

#ifndef INGOT_RUNTIME_CUDA_GPU_H
#define INGOT_RUNTIME_CUDA_GPU_H

#include "runtime/core/Model.h"
#include "runtime/cuda/Driver.h"

namespace ingot::runtime {

class Gpu {
public:
  /// Makes the GPU's context current while it lives, and then restores the caller's. Retaining a
  /// context does not make it current.
  class Current {
  public:
    explicit Current(const Gpu &gpu)
        : driver(*gpu.driver), isPushed(driver.cuCtxPushCurrent(gpu.context) == CUDA_SUCCESS) {}
    Current(const Current &) = delete;
    Current &operator=(const Current &) = delete;
    ~Current() {
      if (CUcontext popped = nullptr; isPushed)
        driver.cuCtxPopCurrent(&popped);
    }

  private:
    const Driver &driver;
    bool isPushed;
  };

  Gpu() = default;
  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;
  ~Gpu();
  /// `number` is its place in the program's list of GPUs.
  ingot_status initialize(const Driver &loaded, const ingot_model &model, int64_t number);

  ingot_status check(CUresult result, const char *action) const {
    return driver->check(result, description->ordinal, action);
  }
  /// These need the context to be current.
  ingot_status copy(void *to, const void *from, size_t bytes, const char *action) const;
  ingot_status allocate(size_t bytes, const char *purpose, char **memory) const;

  const Driver *driver = nullptr;
  const abi::Gpu *description = nullptr;
  /// The primary context, so that the caller's CUDA pointers and streams work in it.
  CUcontext context = nullptr;
  char *weights = nullptr;
  /// By step.
  Array<CUfunction> functions;

private:
  ingot_status findDevice();
  ingot_status loadKernels(const ingot_program &program, int64_t number);

  CUdevice device = 0;
  CUmodule module = nullptr;
};

struct GpuModel {
  ingot_status initialize(const ingot_model *loaded);
  const Gpu &find(int64_t ordinal) const {
    return *std::ranges::find(gpus, ordinal,
                              [](const Gpu &gpu) { return gpu.description->ordinal; });
  }

  const ingot_model *model = nullptr;
  Driver driver;
  Array<Gpu> gpus;
};

} // namespace ingot::runtime

#endif
