// The little of cuBLAS that models use. Its header is not needed to build.

#ifndef INGOT_RUNTIME_CUDA_BLAS_H
#define INGOT_RUNTIME_CUDA_BLAS_H

#include "runtime/cuda/Driver.h"
#include "runtime/include/Abi.h"

struct cublasContext;

// As in cublas_api.h, with `int` for its enums.
extern "C" {
int cublasCreate_v2(cublasContext **handle);
int cublasDestroy_v2(cublasContext *handle);
int cublasSetMathMode(cublasContext *handle, int mode);
int cublasSetStream_v2(cublasContext *handle, CUstream stream);
int cublasSetWorkspace_v2(cublasContext *handle, void *workspace, size_t bytes);
int cublasSgemmStridedBatched(cublasContext *handle, int transposesA, int transposesB, int m, int n,
                              int k, const float *alpha, const float *a, int lda, long long strideA,
                              const float *b, int ldb, long long strideB, const float *beta,
                              float *c, int ldc, long long strideC, int batches);
}

#define INGOT_CUBLAS_FUNCTIONS(X)                                                                  \
  X(cublasCreate_v2)                                                                               \
  X(cublasDestroy_v2)                                                                              \
  X(cublasSetMathMode)                                                                             \
  X(cublasSetStream_v2)                                                                            \
  X(cublasSetWorkspace_v2)                                                                         \
  X(cublasSgemmStridedBatched)

namespace ingot::runtime {

/// These need the GPU's context to be current.
struct Blas {
  /// What NVIDIA recommends for Hopper, the most for any chip.
  static constexpr size_t workspaceBytes = size_t{32} << 20;

  ingot_status load();
  ingot_status createHandle(bool allowsTf32, cublasContext **handle) const;
  ingot_status multiply(cublasContext *handle, CUstream stream, void *workspace,
                        const abi::LibraryCall &call, void *const *operands) const;

  INGOT_CUBLAS_FUNCTIONS(INGOT_DECLARE_FUNCTION)
};

} // namespace ingot::runtime

#endif
