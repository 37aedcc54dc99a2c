// A stand-in for NVIDIA's driver that runs an artifact's CUDA source on the host. It is as
// unforgiving as the real one is allowed to be, so that a missing copy, wait or barrier fails.
//
// STANDIN_CUDA_<SETTING> in the environment changes it:
//   DEVICES, CHIP, VERSION, MEMORY   what it pretends to be: 2, 90, 12080, and 2^34 bytes each
//   EXACT                            if set, the chip loads no cubin but its own, as a Jetson's
//   IGNORE                           a function that then succeeds without doing anything
//   TRACE                            if set, each call's name goes to standard error
//   ENGINES                          how many of its engines cuDNN has, the worst first
//   FLAGS                            for the host's compiler, in place of -O0

#ifndef INGOT_TESTS_STAND_IN_STANDIN_H
#define INGOT_TESTS_STAND_IN_STANDIN_H

#include <cuda.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace standin {

using Work = std::function<CUresult()>;

} // namespace standin

struct CUctx_st {
  int ordinal = 0, references = 0;
  /// Allocations, modules, streams and graphs; none may outlive the last reference.
  int resources = 0;
};

/// Does nothing until it is waited for.
struct CUstream_st {
  CUcontext context;
  /// Whether its work comes after what the legacy stream was given before.
  bool isBlocking = false;
  std::vector<standin::Work> queued, captured;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
};

namespace standin {

std::string setting(const char *name, const char *fallback = "");

/// Runs the body of the API function `name`, under the one lock.
CUresult call(const char *name, const Work &body);
/// Likewise, for the functions that need a current context.
CUresult callInContext(const char *name, const std::function<CUresult(CUcontext)> &body);
/// Says why on standard error, as the real driver would not.
CUresult refuse(CUresult result, const std::string &reason);

/// Fails unless `stream`, which may be the legacy one, belongs to `context`.
CUresult enqueue(CUcontext context, CUstream stream, Work work);
/// The same for work that cannot fail, and that needs the device's memory.
CUresult enqueueOnMemory(CUcontext context, CUstream stream, const std::function<void()> &work);
/// Whether any stream of the context is being captured.
bool isCapturing(CUcontext context);
CUresult drainAll(CUcontext context);
/// Checks a launch, and makes the work that it is.
CUresult prepareLaunch(CUcontext context, const CUDA_KERNEL_NODE_PARAMS &launch, Work &work);

/// Whether the bytes lie in one allocation of the context's device.
bool isOnDevice(CUcontext context, const void *first, size_t bytes);
/// Runs `work` with the memory of one device, or of all, exposed. Otherwise touching it faults.
CUresult withDeviceMemory(CUcontext context, const Work &work);

/// Runs blocks, and the threads in them, in an order that changes with every launch.
CUresult runGrid(unsigned blocks, unsigned threads, const std::function<void()> &kernel);

} // namespace standin

#endif
