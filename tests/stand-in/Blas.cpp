// A stand-in for cuBLAS, from its manual: column-major, with its checks on leading dimensions.

#include "runtime/cuda/Blas.h"
#include "tests/stand-in/StandIn.h"

#include <bit>

using namespace standin;

struct cublasContext {
  CUcontext context;
  CUstream stream = nullptr;
  bool hasWorkspace = false, allowsTf32 = false;
};

namespace {

constexpr int invalidValue = 7;

struct Operand {
  const float *first;
  bool isTransposed;
  int rows, columns, leading;
  long long stride;

  bool isValid(CUcontext context, int batches) const {
    int64_t height = isTransposed ? columns : rows, width = isTransposed ? rows : columns;
    return leading >= height &&
           isOnDevice(context, first,
                      ((batches - 1) * stride + (width - 1) * leading + height) * sizeof(float));
  }

  double at(int batch, int64_t row, int64_t column, bool isTf32) const {
    float x =
        first[batch * stride + (isTransposed ? row * leading + column : column * leading + row)];
    constexpr uint32_t tf32Bits = 0xFFFFE000;
    return isTf32 ? std::bit_cast<float>(std::bit_cast<uint32_t>(x) & tf32Bits) : x;
  }
};

int callOn(const char *name, cublasContext *handle, const Work &body) {
  CUresult result = callInContext(name, [&](CUcontext context) {
    return context == handle->context ? body() : CUDA_ERROR_INVALID_CONTEXT;
  });
  return result == CUDA_SUCCESS ? 0 : invalidValue;
}

} // namespace

int cublasCreate_v2(cublasContext **handle) {
  return callInContext(__func__, [&](CUcontext context) {
    ++context->resources;
    *handle = new cublasContext{context};
    return CUDA_SUCCESS;
  });
}

int cublasDestroy_v2(cublasContext *handle) {
  return callOn(__func__, handle, [&] {
    --handle->context->resources;
    delete handle;
    return CUDA_SUCCESS;
  });
}

int cublasSetMathMode(cublasContext *handle, int mode) {
  handle->allowsTf32 = mode == 3;
  return mode == 0 || mode == 3 ? 0 : invalidValue;
}

int cublasSetStream_v2(cublasContext *handle, CUstream stream) {
  handle->stream = stream;
  handle->hasWorkspace = false;
  return 0;
}

int cublasSetWorkspace_v2(cublasContext *handle, void *workspace, size_t bytes) {
  return callOn(__func__, handle, [&] {
    handle->hasWorkspace = reinterpret_cast<uintptr_t>(workspace) % 256 == 0 &&
                           isOnDevice(handle->context, workspace, bytes);
    return handle->hasWorkspace ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  });
}

int cublasSgemmStridedBatched(cublasContext *handle, int transposesA, int transposesB, int m, int n,
                              int k, const float *alpha, const float *a, int lda, long long strideA,
                              const float *b, int ldb, long long strideB, const float *beta,
                              float *c, int ldc, long long strideC, int batches) {
  Operand lhs{a, transposesA != 0, m, k, lda, strideA},
      rhs{b, transposesB != 0, k, n, ldb, strideB};
  Work multiply = [=, scale = *alpha, kept = *beta, isTf32 = handle->allowsTf32] {
    for (int batch = 0; batch < batches; ++batch) {
      for (int64_t column = 0; column < n; ++column) {
        for (int row = 0; row < m; ++row) {
          double sum = 0;
          for (int term = 0; term < k; ++term)
            sum += lhs.at(batch, row, term, isTf32) * rhs.at(batch, term, column, isTf32);
          float &result = c[batch * strideC + column * ldc + row];
          result = scale * static_cast<float>(sum) + (kept == 0 ? 0 : kept * result);
        }
      }
    }
    return CUDA_SUCCESS;
  };
  return callOn(__func__, handle, [&] {
    CUcontext context = handle->context;
    if (!handle->hasWorkspace)
      return refuse(CUDA_ERROR_INVALID_VALUE, "cuBLAS would allocate a workspace");
    if (!lhs.isValid(context, batches) || !rhs.isValid(context, batches) ||
        !Operand{c, false, m, n, ldc, strideC}.isValid(context, batches))
      return refuse(CUDA_ERROR_INVALID_VALUE, "a matrix is not within the device's memory");
    return enqueue(context, handle->stream, [=] { return withDeviceMemory(context, multiply); });
  });
}
