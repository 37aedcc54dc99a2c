#include "runtime/cuda/Blas.h"

namespace ingot::runtime {
namespace {

ingot_status checkBlas(int status, const char *action) {
  constexpr int allocationFailed = 3;
  if (status == 0)
    return INGOT_OK;
  return fail(status == allocationFailed ? INGOT_ERROR_DEVICE_MEMORY : INGOT_ERROR_LIBRARY,
              "cuBLAS cannot %s (status %d)", action, status);
}

/// Row-major matrices as cuBLAS sees them: transposed.
struct Matrices {
  explicit Matrices(const abi::LibraryTensor &tensor)
      : rows(static_cast<int>(tensor.sizes[tensor.rank - 2])),
        columns(static_cast<int>(tensor.sizes[tensor.rank - 1])),
        isTransposed(tensor.strides[tensor.rank - 1] != 1), pitch(isTransposed ? rows : columns),
        size(static_cast<long long>(rows) * columns) {}

  int rows, columns;
  bool isTransposed;
  int pitch;
  long long size;
};

} // namespace

ingot_status Blas::load() {
  void *library = nullptr;
  // A driver of CUDA 12 cannot run the later one.
  for (const char *name : {"libcublas.so.12", "libcublas.so.13"})
    library = library ? library : dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(INGOT_ERROR_LIBRARY,
                "cannot load cuBLAS 12 or 13 (%s); install it, or compile with --backend generated",
                dlerror());
  INGOT_CUBLAS_FUNCTIONS(INGOT_RESOLVE_FUNCTION)
  return INGOT_OK;
}

ingot_status Blas::createHandle(bool allowsTf32, cublasContext **handle) const {
  constexpr int defaultMath = 0, tf32Math = 3;
  int status = cublasCreate_v2(handle);
  return checkBlas(
      status ? status : cublasSetMathMode(*handle, allowsTf32 ? tf32Math : defaultMath), "start");
}

ingot_status Blas::multiply(cublasContext *handle, CUstream stream, void *workspace,
                            const abi::LibraryCall &call, void *const *operands) const {
  // Setting the stream takes the workspace away again.
  int status = cublasSetStream_v2(handle, stream);
  if (status == 0)
    status = cublasSetWorkspace_v2(handle, workspace, workspaceBytes);
  // cuBLAS is column-major, so it computes the transposed product, from the operands exchanged.
  Matrices lhs(call.source), rhs(call.weights), result(call.destination);
  int batches = call.destination.rank > 2 ? static_cast<int>(call.destination.sizes[0]) : 1;
  const float one = 1, zero = 0;
  if (status == 0)
    status = cublasSgemmStridedBatched(
        handle, rhs.isTransposed, lhs.isTransposed, result.columns, result.rows, lhs.columns, &one,
        static_cast<float *>(operands[1]), rhs.pitch, rhs.size, static_cast<float *>(operands[0]),
        lhs.pitch, lhs.size, &zero, static_cast<float *>(operands[2]), result.pitch, result.size,
        batches);
  return checkBlas(status, "multiply matrices");
}

} // namespace ingot::runtime
