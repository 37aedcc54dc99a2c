// From CUDA C++ to machine code, with no GPU and no driver.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_NVRTC_H
#define INGOT_COMPILER_CODEGEN_CUDA_NVRTC_H

#include "ops/base/Support.h"

namespace ingot::cuda {

struct Image {
  /// 80 for sm_80.
  int64_t architecture;
  /// PTX, which the driver compiles for any chip from `architecture` on; otherwise a cubin.
  bool isPtx;
  std::string bytes;
};

/// By the assembler's report: the most over all architectures.
struct KernelUsage {
  int64_t registers = 0, spilledBytes = 0, sharedBytes = 0;
};

struct Binaries {
  /// Cubins in ascending order, and then PTX.
  std::vector<Image> images;
  llvm::StringMap<KernelUsage> usage;
};

/// Reads names such as `sm_80`, and gives their numbers in ascending order.
Expected<std::vector<int>> parseArchitectures(ArrayRef<std::string> names);

Expected<Binaries> compileWithNvrtc(const std::string &source, ArrayRef<int> architectures);

} // namespace ingot::cuda

#endif
