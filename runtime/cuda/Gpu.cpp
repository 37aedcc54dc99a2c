#include "runtime/cuda/Gpu.h"

#include "runtime/core/Program.h"
#include "runtime/cuda/Library.h"

#include <cinttypes>
#include <cstdio>

namespace ingot::runtime {

/// A cubin runs on the later chips of its own major version, and PTX on all later chips.
static const abi::GpuImage *chooseImage(const abi::GpuProgram &code, int chip) {
  const abi::GpuImage *best = nullptr;
  for (const abi::GpuImage &image : std::span(code.images, code.imageCount))
    if (image.architecture <= chip && (image.isPtx ? !best : image.architecture / 10 == chip / 10))
      best = &image;
  return best;
}

ingot_status Gpu::findDevice() {
  int count = 0;
  CUresult result = driver->cuInit(0);
  if (result == CUDA_SUCCESS)
    result = driver->cuDeviceGetCount(&count);
  if ((result == CUDA_SUCCESS || result == CUDA_ERROR_NO_DEVICE) && description->ordinal >= count)
    return fail(INGOT_ERROR_NO_DEVICE, "there is no device cuda:%" PRId64 "; the driver sees %d",
                description->ordinal, count);
  if (result == CUDA_SUCCESS)
    result = driver->cuDeviceGet(&device, static_cast<int>(description->ordinal));
  if (result == CUDA_SUCCESS)
    result = driver->cuDevicePrimaryCtxRetain(&context, device);
  return check(result, "start");
}

ingot_status Gpu::loadKernels(const ingot_program &program, int64_t number) {
  if (program.gpu->imageCount == 0)
    return INGOT_OK;
  int major = 0, minor = 0;
  CUresult result =
      driver->cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  if (result == CUDA_SUCCESS)
    result =
        driver->cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  if (result != CUDA_SUCCESS)
    return check(result, "tell its chip");
  int chip = 10 * major + minor;
  const abi::GpuImage *image = chooseImage(*program.gpu, chip);
  if (!image)
    return fail(INGOT_ERROR_CHIP,
                "cuda:%" PRId64 " is an sm_%d chip, and %s was compiled for sm_%" PRId64
                " and later; compile it again with --cuda-arch sm_%d",
                description->ordinal, chip, program.name, program.gpu->images[0].architecture,
                chip);

  result = driver->cuModuleLoadData(&module, image->bytes);
  // Some chips, such as Jetson's, take no cubin but their own. The PTX comes last.
  const abi::GpuImage &ptx = program.gpu->images[program.gpu->imageCount - 1];
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY && image != &ptx && ptx.isPtx)
    result = driver->cuModuleLoadData(&module, ptx.bytes);
  if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    return fail(INGOT_ERROR_OLD_DRIVER,
                "the NVIDIA driver is too old to compile %s for cuda:%" PRId64
                "; update it, or compile again with --cuda-arch sm_%d",
                program.name, description->ordinal, chip);
  if (!functions.allocate(program.stepCount))
    return outOfMemory();
  for (int64_t i = 0; result == CUDA_SUCCESS && i < program.stepCount; ++i)
    if (const abi::GpuStep *step = program.steps[i].onGpu;
        step && step->gpu == number && step->kernel)
      result = driver->cuModuleGetFunction(&functions[i], module, step->kernel);
  return check(result, "load the kernels");
}

ingot_status Gpu::allocate(size_t bytes, const char *purpose, char **memory) const {
  char action[96];
  std::snprintf(action, sizeof(action), "allocate %zu bytes for %s", bytes, purpose);
  CUdeviceptr address = 0;
  CUresult result = bytes == 0 ? CUDA_SUCCESS : driver->cuMemAlloc(&address, bytes);
  *memory = reinterpret_cast<char *>(address);
  return check(result, action);
}

ingot_status Gpu::copy(void *to, const void *from, size_t bytes, const char *action) const {
  CUresult result = driver->cuMemcpyAsync(toAddress(to), toAddress(from), bytes, CU_STREAM_LEGACY);
  return check(result == CUDA_SUCCESS ? driver->cuStreamSynchronize(CU_STREAM_LEGACY) : result,
               action);
}

ingot_status Gpu::initialize(const Driver &loaded, const ingot_model &model, int64_t number) {
  driver = &loaded;
  description = &model.program->gpu->gpus[number];
  if (ingot_status status = findDevice())
    return status;
  Current current(*this);
  if (ingot_status status = loadKernels(*model.program, number))
    return status;
  if (ingot_status status = allocate(description->weightsBytes, "the weights", &weights))
    return status;
  return weights ? copy(weights, model.weights + description->weightsOffset,
                        description->weightsBytes, "take the weights")
                 : INGOT_OK;
}

Gpu::~Gpu() {
  if (!context)
    return;
  {
    Current current(*this);
    if (weights)
      driver->cuMemFree(toAddress(weights));
    if (module)
      driver->cuModuleUnload(module);
  }
  driver->cuDevicePrimaryCtxRelease(device);
}

ingot_status GpuModel::initialize(const ingot_model *loaded) {
  model = loaded;
  const ingot_program &program = *model->program;
  if (!gpus.allocate(program.gpu->gpuCount))
    return outOfMemory();
  ingot_status status = driver.load(program.abiVersion);
  for (int64_t i = 0; status == INGOT_OK && i < program.gpu->gpuCount; ++i)
    status = gpus[i].initialize(driver, *model, i);
  for (const GpuLibrary *library : {&blasLibrary, &dnnLibrary}) {
    auto callsIt = [&](const abi::Step &step) {
      return step.onGpu && step.onGpu->call && &libraryFor(*step.onGpu->call) == library;
    };
    if (status == INGOT_OK && std::ranges::any_of(stepsOf(program), callsIt))
      status = library->find();
  }
  return status;
}

} // namespace ingot::runtime
