// Device memory, which the host cannot touch, and pinned host memory.

#include "tests/stand-in/StandIn.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <sys/mman.h>

using namespace standin;

namespace {

constexpr size_t pageBytes = 4096, allocationAlignment = 256;

struct Allocation {
  CUcontext context;
  bool isDevice;
  size_t bytes;
  /// Ends where the allocation does, within its alignment, and is followed by a page that faults.
  char *pages;
  size_t usableBytes;

  void expose(bool isExposed) const {
    mprotect(pages, usableBytes, isExposed ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
};

std::map<CUdeviceptr, Allocation> allocations;

size_t roundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

const Allocation *find(CUdeviceptr address) {
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin())
    return nullptr;
  const auto &[start, allocation] = *std::prev(next);
  return address < start + allocation.bytes ? &allocation : nullptr;
}

CUresult allocate(CUcontext context, bool isDevice, size_t bytes, CUdeviceptr *address) {
  size_t used = bytes;
  for (const auto &[start, other] : allocations)
    used += other.isDevice && other.context == context ? other.bytes : 0;
  if (bytes == 0)
    return CUDA_ERROR_INVALID_VALUE;
  size_t usable = roundUp(bytes, pageBytes);
  if (isDevice && used > std::stoull(setting("MEMORY", "17179869184")))
    return CUDA_ERROR_OUT_OF_MEMORY;
  void *pages = mmap(nullptr, usable + pageBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    return CUDA_ERROR_OUT_OF_MEMORY;

  Allocation allocation{context, isDevice, bytes, static_cast<char *>(pages), usable};
  allocation.expose(true);
  std::memset(pages, 0xFF, usable);
  allocation.expose(!isDevice);
  *address = reinterpret_cast<CUdeviceptr>(pages) + usable - roundUp(bytes, allocationAlignment);
  allocations[*address] = allocation;
  ++context->resources;
  return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr address, bool isDevice) {
  auto found = allocations.find(address);
  if (found == allocations.end() || found->second.isDevice != isDevice)
    return refuse(CUDA_ERROR_INVALID_VALUE, "this memory was not allocated so");
  CUresult result = drainAll(found->second.context);
  --found->second.context->resources;
  munmap(found->second.pages, found->second.usableBytes + pageBytes);
  allocations.erase(found);
  return result;
}

} // namespace

bool standin::isOnDevice(CUcontext context, const void *first, size_t bytes) {
  auto address = reinterpret_cast<CUdeviceptr>(first);
  auto next = allocations.upper_bound(address);
  if (next == allocations.begin())
    return false;
  const auto &[start, allocation] = *std::prev(next);
  return allocation.isDevice && allocation.context == context &&
         address + bytes <= start + allocation.bytes;
}

CUresult standin::withDeviceMemory(CUcontext context, const Work &work) {
  auto expose = [&](bool isExposed) {
    for (const auto &[start, allocation] : allocations)
      if (allocation.isDevice && (!context || allocation.context == context))
        allocation.expose(isExposed);
  };
  expose(true);
  CUresult result = work();
  expose(false);
  return result;
}

CUresult standin::enqueueOnMemory(CUcontext context, CUstream stream,
                                  const std::function<void()> &work) {
  return enqueue(context, stream, [=] {
    return withDeviceMemory(context, [&] {
      work();
      return CUDA_SUCCESS;
    });
  });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return callInContext(__func__,
                       [&](CUcontext context) { return allocate(context, true, bytes, address); });
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
  return callInContext(__func__, [&](CUcontext context) {
    return allocate(context, false, bytes, reinterpret_cast<CUdeviceptr *>(memory));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return callInContext(__func__, [&](CUcontext) { return release(address, true); });
}

CUresult cuMemFreeHost(void *memory) {
  return callInContext(
      __func__, [&](CUcontext) { return release(reinterpret_cast<CUdeviceptr>(memory), false); });
}

CUresult cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream stream) {
  return callInContext(__func__, [&](CUcontext context) {
    for (CUdeviceptr first : {target, source})
      if (bytes > 0 && find(first) != find(first + bytes - 1))
        return refuse(CUDA_ERROR_INVALID_VALUE, "a copy reaches outside an allocation");
    Work copy = [=] {
      std::memcpy(reinterpret_cast<void *>(target), reinterpret_cast<void *>(source), bytes);
      return CUDA_SUCCESS;
    };
    return enqueue(context, stream, [=] { return withDeviceMemory(nullptr, copy); });
  });
}

CUresult cuMemsetD32Async(CUdeviceptr target, unsigned value, size_t count, CUstream stream) {
  return callInContext(__func__, [&](CUcontext context) {
    auto *first = reinterpret_cast<unsigned *>(target);
    if (target % sizeof(value) != 0 || !isOnDevice(context, first, count * sizeof(value)))
      return refuse(CUDA_ERROR_INVALID_VALUE, "these are not words of the device's memory");
    return enqueueOnMemory(context, stream, [=] { std::fill_n(first, count, value); });
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr address) {
  return callInContext(__func__, [&](CUcontext) {
    const Allocation *found = find(address);
    for (unsigned i = 0; i < count; ++i) {
      int &answer = *static_cast<int *>(answers[i]);
      if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        answer = !found ? 0 : (found->isDevice ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
      else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        answer = found ? found->context->ordinal : CU_DEVICE_INVALID;
      else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        answer = 0;
      else
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
  });
}
