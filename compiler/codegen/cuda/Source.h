// All of some plans' GPU kernels as one file of CUDA C++.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_SOURCE_H
#define INGOT_COMPILER_CODEGEN_CUDA_SOURCE_H

#include "compiler/codegen/cuda/ThreadBuilder.h"

namespace ingot::cuda {

struct Source {
  /// Empty if no kernel has work to do on a GPU.
  std::string text;
  llvm::StringMap<Launch> launches;
};

/// Fails after a diagnostic.
FailureOr<Source> generateSource(ArrayRef<ModuleOp> plans);

} // namespace ingot::cuda

#endif
