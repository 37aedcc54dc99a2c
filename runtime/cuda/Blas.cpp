// Matrix products by cuBLASLt.

#include "runtime/cuda/Queue.h"

#include <cublasLt.h>

#define INGOT_CUBLAS_FUNCTIONS(X)                                                                  \
  X(cublasLtCreate)                                                                                \
  X(cublasLtDestroy)                                                                               \
  X(cublasLtGetStatusString)                                                                       \
  X(cublasLtMatmul)                                                                                \
  X(cublasLtMatmulAlgoGetHeuristic)                                                                \
  X(cublasLtMatmulDescCreate)                                                                      \
  X(cublasLtMatmulDescDestroy)                                                                     \
  X(cublasLtMatmulDescSetAttribute)                                                                \
  X(cublasLtMatmulPreferenceCreate)                                                                \
  X(cublasLtMatmulPreferenceDestroy)                                                               \
  X(cublasLtMatmulPreferenceSetAttribute)                                                          \
  X(cublasLtMatrixLayoutCreate)                                                                    \
  X(cublasLtMatrixLayoutDestroy)                                                                   \
  X(cublasLtMatrixLayoutSetAttribute)

namespace ingot::runtime {
namespace {

struct BlasApi {
  ingot_status load() {
    void *library = nullptr;
    // A driver of CUDA 12 cannot run the later one.
    for (const char *name : {"libcublasLt.so.12", "libcublasLt.so.13"})
      library = library ? library : dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
      return fail(
          INGOT_ERROR_LIBRARY,
          "cannot load cuBLASLt 12 or 13 (%s); install it, or compile with --backend generated",
          dlerror());
    INGOT_CUBLAS_FUNCTIONS(INGOT_RESOLVE_FUNCTION)
    return INGOT_OK;
  }

  INGOT_CUBLAS_FUNCTIONS(INGOT_DECLARE_FUNCTION)
};

cudaDataType_t toBlasType(int64_t type) {
  switch (type) {
  case INGOT_F16:
    return CUDA_R_16F;
  case INGOT_BF16:
    return CUDA_R_16BF;
  case INGOT_I8:
    return CUDA_R_8I;
  case INGOT_I32:
    return CUDA_R_32I;
  default:
    return CUDA_R_32F;
  }
}

bool isTransposed(const abi::LibraryTensor &matrices) {
  return matrices.strides[matrices.rank - 1] != 1;
}

/// cuBLAS is column-major. So it computes the transposed product, from the operands exchanged.
///
/// One set of descriptors serves all the steps, and is filled in for each call. A run therefore
/// allocates nothing, whatever its sizes.
class BlasCalls {
public:
  BlasCalls() = default;
  BlasCalls(const BlasCalls &) = delete;
  BlasCalls &operator=(const BlasCalls &) = delete;

  ~BlasCalls() {
    for (cublasLtMatrixLayout_t layout : {a, b, result})
      if (layout)
        api.cublasLtMatrixLayoutDestroy(layout);
    if (preference)
      api.cublasLtMatmulPreferenceDestroy(preference);
    if (product)
      api.cublasLtMatmulDescDestroy(product);
    if (handle)
      api.cublasLtDestroy(handle);
  }

  static ingot_status find() { return BlasApi().load(); }

  ingot_status initialize(const Queue *owner) {
    queue = owner;
    if (!choices.allocate(queue->program().stepCount))
      return outOfMemory();
    if (ingot_status status = api.load())
      return status;
    note(api.cublasLtCreate(&handle));
    note(api.cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    note(api.cublasLtMatmulPreferenceCreate(&preference));
    for (cublasLtMatrixLayout_t *layout : {&a, &b, &result})
      note(api.cublasLtMatrixLayoutCreate(layout, CUDA_R_32F, 1, 1, 1));
    return report("start");
  }

  ingot_status prepare(const GpuCall &call) {
    describe(call);
    Choice &choice = choices[call.step];
    if (areSame(choice.shape, call.shape))
      return report("describe a product");
    prefer<uint64_t>(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, call.workspaceBytes);
    // The other ways to split a sum round its parts to the result's type.
    prefer<uint32_t>(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                     CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      prefer<uint32_t>(operand, call.details.alignment);
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    note(api.cublasLtMatmulAlgoGetHeuristic(handle, product, a, b, result, result, preference, 1,
                                            &best, &found));
    note(found > 0 ? best.state : CUBLAS_STATUS_NOT_SUPPORTED);
    if (failure == CUBLAS_STATUS_SUCCESS)
      choice = {call.shape, best.algo};
    return report("find a way to multiply");
  }

  ingot_status run(const GpuCall &call, void *const *operands) {
    static constexpr std::array<float, 2> reals{0, 1};
    static constexpr std::array<int32_t, 2> integers{0, 1};
    const abi::CallDetails &details = call.details;
    auto factor = [&](size_t value) -> const void * {
      return details.resultType == INGOT_I32 ? static_cast<const void *>(&integers[value])
                                             : &reals[value];
    };
    set<const void *>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, details.hasBias ? operands[3] : nullptr);
    void *addend = operands[details.hasAddend ? 3 + details.hasBias : 2];
    note(api.cublasLtMatmul(handle, product, factor(1), operands[1], a, operands[0], b,
                            factor(details.hasAddend), addend, result, operands[2], result,
                            &choices[call.step].algorithm, queue->workspace(), call.workspaceBytes,
                            queue->stream()));
    return report("multiply matrices");
  }

private:
  /// A step's algorithm, and the sizes that it was chosen for.
  struct Choice {
    abi::LibraryCall shape;
    cublasLtMatmulAlgo_t algorithm;
  };

  void note(cublasStatus_t status) { failure = failure ? failure : status; }

  /// The first failure since the last report.
  ingot_status report(const char *action) {
    cublasStatus_t status = std::exchange(failure, CUBLAS_STATUS_SUCCESS);
    if (status == CUBLAS_STATUS_SUCCESS)
      return INGOT_OK;
    return fail(status == CUBLAS_STATUS_ALLOC_FAILED ? INGOT_ERROR_DEVICE_MEMORY
                                                     : INGOT_ERROR_LIBRARY,
                "cuBLASLt cannot %s: %s", action, api.cublasLtGetStatusString(status));
  }

  // The header states each attribute's type only in a comment, so every use spells it out.

  template <typename T>
  void set(cublasLtMatmulDescAttributes_t attribute, std::type_identity_t<T> value) {
    note(api.cublasLtMatmulDescSetAttribute(product, attribute, static_cast<void *>(&value),
                                            sizeof(value)));
  }

  template <typename T>
  void set(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute,
           std::type_identity_t<T> value) {
    note(api.cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof(value)));
  }

  template <typename T>
  void prefer(cublasLtMatmulPreferenceAttributes_t attribute, std::type_identity_t<T> value) {
    note(api.cublasLtMatmulPreferenceSetAttribute(preference, attribute, &value, sizeof(value)));
  }

  void describe(cublasLtMatrixLayout_t layout, const abi::LibraryTensor &matrices, int64_t type) {
    int64_t lines = matrices.sizes[matrices.rank - 2], pitch = matrices.sizes[matrices.rank - 1];
    if (isTransposed(matrices))
      std::swap(lines, pitch);
    set<uint32_t>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE, toBlasType(type));
    set<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS, pitch);
    set<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS, lines);
    set<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD, pitch);
    set<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                 matrices.rank > 2 ? static_cast<int32_t>(matrices.sizes[0]) : 1);
    set<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, lines * pitch);
  }

  void describe(const GpuCall &call) {
    const abi::CallDetails &details = call.details;
    bool isExact = details.resultType == INGOT_I32;
    cublasComputeType_t sums = isExact ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F;
    if (call.allowsTf32 && details.factorType == INGOT_F32)
      sums = CUBLAS_COMPUTE_32F_FAST_TF32;
    set<int32_t>(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, sums);
    set<int32_t>(CUBLASLT_MATMUL_DESC_SCALE_TYPE, isExact ? CUDA_R_32I : CUDA_R_32F);
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA,
                 isTransposed(call.shape.weights) ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB,
                 isTransposed(call.shape.source) ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE,
                  details.hasBias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
    set<const void *>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, nullptr);
    describe(a, call.shape.weights, details.factorType);
    describe(b, call.shape.source, details.factorType);
    describe(result, call.shape.destination, details.resultType);
  }

  const Queue *queue = nullptr;
  BlasApi api;
  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t product = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatrixLayout_t a = nullptr, b = nullptr, result = nullptr;
  cublasStatus_t failure = CUBLAS_STATUS_SUCCESS;
  /// By step.
  Array<Choice> choices;
};

} // namespace

const GpuLibrary blasLibrary = GpuLibrary::of<BlasCalls>();

} // namespace ingot::runtime
