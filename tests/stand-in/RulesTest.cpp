// The stand-in's libraries accept a sound call, and refuse it with any one thing wrong.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>

#include <cstdint>
#include <vector>

namespace {

struct Gpu {
  Gpu() {
    CUcontext context = nullptr;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    cuMemAlloc(&memory, 4 * partBytes);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  }

  char *part(int number) const { return reinterpret_cast<char *>(memory) + number * partBytes; }

  static constexpr ptrdiff_t partBytes = 4096;
  CUdeviceptr memory = 0;
  CUstream stream = nullptr;
};

const Gpu &gpu() {
  static const Gpu only;
  return only;
}

/// Of matrices of 8 by 8.
struct Product {
  bool isAccepted() const {
    bool isExact = result == CUDA_R_32I;
    cublasLtHandle_t handle = nullptr;
    cublasLtMatmulDesc_t product = nullptr;
    cublasLtMatmulPreference_t preference = nullptr;
    cublasLtMatrixLayout_t left = nullptr, right = nullptr, sums = nullptr;
    gpu();
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&product, isExact ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
                             isExact ? CUDA_R_32I : CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &turn, sizeof(turn));
    cublasLtMatrixLayoutCreate(&left, factors, 8, 8, leading);
    cublasLtMatrixLayoutCreate(&right, factors, 8, 8, 8);
    cublasLtMatrixLayoutCreate(&sums, result, 8, 8, 8);
    cublasLtMatmulPreferenceCreate(&preference);
    uint64_t promised = Gpu::partBytes;
    cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &promised, sizeof(promised));
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const float zero = 0;
    void *d = gpu().part(resultPart);
    return !cublasLtMatmulAlgoGetHeuristic(handle, product, left, right, sums, sums, preference, 1,
                                           &best, &found) &&
           !cublasLtMatmul(handle, product, &zero, gpu().part(0) + offset, left, gpu().part(1),
                           right, &zero, d, sums, d, sums, &best.algo, gpu().part(3),
                           workspaceBytes, gpu().stream);
  }

  cudaDataType factors = CUDA_R_16BF, result = CUDA_R_32F;
  cublasOperation_t turn = CUBLAS_OP_T;
  int64_t leading = 8, offset = 0;
  int resultPart = 2;
  size_t workspaceBytes = Gpu::partBytes;
};

struct Tensor {
  bool isAccepted() const {
    cudnnBackendDescriptor_t tensor = nullptr;
    cudnnBackendCreateDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, &tensor);
    auto set = [&](cudnnBackendAttributeName_t name, const std::vector<int64_t> &values) {
      cudnnBackendSetAttribute(tensor, name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
    };
    cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type);
    set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes);
    set(CUDNN_ATTR_TENSOR_STRIDES, strides);
    set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {alignment});
    if (hasId)
      set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {1});
    return cudnnBackendFinalize(tensor) == CUDNN_STATUS_SUCCESS;
  }

  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  std::vector<int64_t> sizes{1, 2, 3, 3}, strides{18, 1, 6, 2};
  int64_t alignment = 16;
  bool hasId = true;
};

} // namespace

TEST_CASE("cuBLASLt's rules") {
  CHECK(Product{}.isAccepted());
  CHECK(Product{.factors = CUDA_R_8I, .result = CUDA_R_32I}.isAccepted());
  CHECK(!Product{.factors = CUDA_R_8I, .result = CUDA_R_32I, .turn = CUBLAS_OP_N}.isAccepted());
  CHECK(!Product{.factors = CUDA_R_8I, .result = CUDA_R_32I, .leading = 9}.isAccepted());
  CHECK(!Product{.result = CUDA_R_16F}.isAccepted());
  CHECK(!Product{.leading = 7}.isAccepted());
  CHECK(!Product{.offset = 16}.isAccepted());
  CHECK(!Product{.resultPart = 1}.isAccepted());
  CHECK(!Product{.resultPart = 4}.isAccepted());
  CHECK(!Product{.workspaceBytes = 256}.isAccepted());
}

TEST_CASE("cuDNN's rules for a tensor") {
  CHECK(Tensor{}.isAccepted());
  CHECK(!Tensor{.type = CUDNN_DATA_INT64}.isAccepted());
  CHECK(!Tensor{.sizes = {0, 2, 3, 3}}.isAccepted());
  CHECK(!Tensor{.strides = {6, 2, 1}}.isAccepted());
  CHECK(!Tensor{.alignment = 2}.isAccepted());
  CHECK(!Tensor{.hasId = false}.isAccepted());
}

TEST_CASE("no handle is made during a capture") {
  bool captures = GENERATE(false, true);
  CUstream stream = gpu().stream;
  if (captures)
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  cublasLtHandle_t blas = nullptr;
  cudnnHandle_t dnn = nullptr;
  CHECK((cublasLtCreate(&blas) == CUBLAS_STATUS_SUCCESS) != captures);
  CHECK((cudnnCreate(&dnn) == CUDNN_STATUS_SUCCESS) != captures);
  if (CUgraph graph = nullptr; captures)
    cuStreamEndCapture(stream, &graph);
}
