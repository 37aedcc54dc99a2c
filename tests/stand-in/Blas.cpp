// A stand-in for cuBLASLt, which refuses what its manual does not allow. Matrices are column-major.

#include "tests/stand-in/Libraries.h"

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

using namespace standin;

struct cublasLtContext {
  CUcontext context;
};

namespace {

constexpr cublasStatus_t ok = CUBLAS_STATUS_SUCCESS, invalid = CUBLAS_STATUS_INVALID_VALUE;

/// Any descriptor: the attributes that are known here, each with its size and its value.
using Attributes = std::map<int, std::pair<size_t, int64_t>>;

template <typename Handle>
cublasStatus_t create(Handle *handle, Attributes defaults) {
  *handle = reinterpret_cast<Handle>(new Attributes(std::move(defaults)));
  return ok;
}

Attributes &open(void *handle) { return *static_cast<Attributes *>(handle); }
int64_t get(void *handle, int attribute) { return open(handle).at(attribute).second; }

cublasStatus_t set(void *handle, int attribute, const void *value, size_t bytes) {
  auto known = open(handle).find(attribute);
  if (Rules()
          .need(known != open(handle).end() && known->second.first == bytes,
                "an attribute is unknown, or has another size")
          .areBroken())
    return invalid;
  known->second.second = 0;
  std::memcpy(&known->second.second, value, bytes);
  return ok;
}

cublasStatus_t destroy(void *handle) {
  delete &open(handle);
  return ok;
}

struct Layout {
  Layout(cublasLtMatrixLayout_t layout, bool isTransposed)
      : type(get(layout, CUBLASLT_MATRIX_LAYOUT_TYPE)),
        height(get(layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
        width(get(layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
        leading(get(layout, CUBLASLT_MATRIX_LAYOUT_LD)),
        batches(get(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)),
        stride(get(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)),
        isTransposed(isTransposed) {}

  int64_t rows() const { return isTransposed ? width : height; }
  int64_t columns() const { return isTransposed ? height : width; }
  int64_t locate(int64_t batch, int64_t row, int64_t column) const {
    return batch * stride + (isTransposed ? row * leading + column : column * leading + row);
  }

  Numbers at(const void *first, bool isTf32 = false) const {
    static const std::map<int64_t, Number> numbers{{CUDA_R_32F, Number::F32},
                                                   {CUDA_R_16F, Number::F16},
                                                   {CUDA_R_16BF, Number::Bf16},
                                                   {CUDA_R_8I, Number::I8},
                                                   {CUDA_R_32I, Number::I32}};
    return {first, isTf32 ? Number::Tf32 : numbers.at(type),
            locate(batches - 1, rows() - 1, columns() - 1) + 1};
  }

  bool operator==(const Layout &) const = default;

  int64_t type, height, width, leading, batches, stride;
  bool isTransposed;
};

struct Product {
  Product(cublasLtMatmulDesc_t product, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
          cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d)
      : a(a, get(product, CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T),
        b(b, get(product, CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_T), c(c, false), d(d, false),
        sums(get(product, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)),
        scale(get(product, CUBLASLT_MATMUL_DESC_SCALE_TYPE)),
        epilogue(get(product, CUBLASLT_MATMUL_DESC_EPILOGUE)) {}

  bool isExact() const { return sums == CUBLAS_COMPUTE_32I; }

  bool hasListedTypes() const {
    if (isExact())
      return a.type == CUDA_R_8I && d.type == CUDA_R_32I && scale == CUDA_R_32I;
    bool isHalf = a.type == CUDA_R_16F || a.type == CUDA_R_16BF;
    return scale == CUDA_R_32F && (d.type == CUDA_R_32F || d.type == a.type) &&
           (sums == CUBLAS_COMPUTE_32F
                ? isHalf || a.type == CUDA_R_32F
                : sums == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F);
  }

  Rules check() const {
    Rules rules;
    for (const Layout &each : {a, b, d})
      rules
          .need(each.height > 0 && each.width > 0 && each.leading >= each.height,
                "a matrix is empty, or its leading dimension is short")
          .need(each.batches == d.batches && each.batches > 0, "the batches differ")
          .need(!isExact() || each.leading % 4 == 0,
                "bytes need leading dimensions of whole words");
    return rules.need(a.type == b.type && hasListedTypes(), "no product has these types")
        .need(a.rows() == d.height && b.columns() == d.width && a.columns() == b.rows() && c == d,
              "the shapes of a product do not agree")
        .need(epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
                  (epilogue == CUBLASLT_EPILOGUE_BIAS && !isExact()),
              "a product of this type has no such epilogue")
        .need(!isExact() ||
                  (a.isTransposed && !b.isTransposed && a.rows() % 4 == 0 && a.columns() % 4 == 0),
              "bytes need the format TN, with m and k in whole words");
  }

  uint64_t digest() const {
    uint64_t all = 0;
    for (int64_t each : {a.type, d.type, a.height, a.width, b.height, b.width, d.batches, epilogue})
      all = all * 1'000'003 + each;
    return all;
  }

  Layout a, b, c, d;
  int64_t sums, scale, epilogue;
};

/// What a `cublasLtMatmulAlgo_t` holds here. It relies on all that its preference has promised.
struct Algorithm {
  uint64_t digest;
  int64_t workspaceBytes, alignments[4];
};

void multiply(const Product &product, const std::array<Numbers, 4> &matrices, const Numbers &bias,
              double alpha, double beta) {
  const auto &[a, b, c, d] = matrices;
  int64_t depth = product.a.columns();
  std::vector<double> left(product.d.height * depth), right(depth);
  for (int64_t batch = 0; batch < product.d.batches; ++batch) {
    for (int64_t i = 0; i < std::ssize(left); ++i)
      left[i] = a.get(product.a.locate(batch, i / depth, i % depth));
    for (int64_t column = 0; column < product.d.width; ++column) {
      for (int64_t term = 0; term < depth; ++term)
        right[term] = b.get(product.b.locate(batch, term, column));
      for (int64_t row = 0; row < product.d.height; ++row) {
        int64_t at = product.d.locate(batch, row, column);
        double sum = std::inner_product(right.begin(), right.end(), &left[row * depth], 0.0);
        d.set(at, alpha * sum + (beta == 0 ? 0 : beta * c.get(at)) +
                      (bias.count > 0 ? bias.get(row) : 0));
      }
    }
  }
}

} // namespace

const char *cublasLtGetStatusString(cublasStatus_t) { return "refused by the stand-in"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
  return callLibrary(__func__, nullptr, invalid, [&](CUcontext context) {
    if (Rules().need(!isCapturing(context), "a handle is made during a capture").areBroken())
      return invalid;
    ++context->resources;
    *handle = new cublasLtContext{context};
    return ok;
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return callLibrary(__func__, handle->context, invalid, [&](CUcontext context) {
    --context->resources;
    delete handle;
    return ok;
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return create(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, {4, type}},
                         {CUBLASLT_MATRIX_LAYOUT_ROWS, {8, rows}},
                         {CUBLASLT_MATRIX_LAYOUT_COLS, {8, columns}},
                         {CUBLASLT_MATRIX_LAYOUT_LD, {8, leading}},
                         {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                         {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8, 0}}});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *product, cublasComputeType_t sums,
                                        cudaDataType_t scale) {
  return create(product, {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, {4, sums}},
                          {CUBLASLT_MATMUL_DESC_SCALE_TYPE, {4, scale}},
                          {CUBLASLT_MATMUL_DESC_TRANSA, {4, CUBLAS_OP_N}},
                          {CUBLASLT_MATMUL_DESC_TRANSB, {4, CUBLAS_OP_N}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE, {4, CUBLASLT_EPILOGUE_DEFAULT}},
                          {CUBLASLT_MATMUL_DESC_BIAS_POINTER, {8, 0}}});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  return create(preference,
                {{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8, 0}},
                 {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, {4, CUBLASLT_REDUCTION_SCHEME_MASK}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, {4, 256}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, {4, 256}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, {4, 256}},
                 {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, {4, 256}}});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute,
                                                const void *value, size_t bytes) {
  return set(layout, attribute, value, bytes);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t bytes) {
  return set(product, attribute, value, bytes);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute,
                                                    const void *value, size_t bytes) {
  return set(preference, attribute, value, bytes);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return destroy(layout);
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return destroy(product); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t wanted,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int most,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *count) {
  return callLibrary(__func__, handle->context, invalid, [&](CUcontext) {
    Product product(wanted, a, b, c, d);
    Algorithm algorithm{product.digest(),
                        get(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)};
    for (int i = 0; i < 4; ++i)
      algorithm.alignments[i] = get(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i);
    *count = 0;
    if (product.check()
            .need(most > 0, "no algorithm is asked for")
            .need(!product.isExact() || std::ranges::min(algorithm.alignments) >= 4,
                  "bytes must be aligned to words")
            .areBroken())
      return CUBLAS_STATUS_NOT_SUPPORTED;
    *count = 1;
    results[0] = {.workspaceSize = static_cast<size_t>(algorithm.workspaceBytes), .state = ok};
    static_assert(sizeof(algorithm) <= sizeof(cublasLtMatmulAlgo_t));
    std::memcpy(&results[0].algo, &algorithm, sizeof(algorithm));
    return ok;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t wanted,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t aLayout,
                              const void *b, cublasLtMatrixLayout_t bLayout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t cLayout, void *d,
                              cublasLtMatrixLayout_t dLayout, const cublasLtMatmulAlgo_t *chosen,
                              void *workspace, size_t workspaceBytes, cudaStream_t stream) {
  return callLibrary(__func__, handle->context, invalid, [&](CUcontext context) {
    Product product(wanted, aLayout, bLayout, cLayout, dLayout);
    Algorithm algorithm{};
    if (product.check().need(chosen, "the algorithm is left to chance").areBroken())
      return invalid;
    std::memcpy(&algorithm, chosen, sizeof(algorithm));
    bool isTf32 = product.sums == CUBLAS_COMPUTE_32F_FAST_TF32;
    std::array matrices{product.a.at(a, isTf32), product.b.at(b, isTf32), product.c.at(c),
                        product.d.at(d)};
    Numbers room{workspace, Number::I8, static_cast<int64_t>(workspaceBytes)}, result = matrices[3];
    Numbers bias{reinterpret_cast<void *>(get(wanted, CUBLASLT_MATMUL_DESC_BIAS_POINTER)),
                 result.type, product.epilogue == CUBLASLT_EPILOGUE_BIAS ? product.d.height : 0};
    Rules rules;
    for (int i = 0; i < 4; ++i)
      rules
          .need(matrices[i].liesOn(context, algorithm.alignments[i]),
                "a matrix is not in the device's memory, or is less aligned than was promised")
          .need(!matrices[i].overlaps(room), "a matrix overlaps the workspace")
          .need(i == 3 || !matrices[i].overlaps(result) || (i == 2 && c == d),
                "the result overlaps an operand");
    if (rules.need(algorithm.digest == product.digest(), "the algorithm is for another product")
            .need(bias.count == 0 || bias.liesOn(context, algorithm.alignments[3]),
                  "the bias is not in the device's memory, or is misaligned")
            .need(room.count >= algorithm.workspaceBytes && room.liesOn(context, 256),
                  "the workspace is too small, or is misaligned")
            .areBroken())
      return invalid;
    Number scale = product.isExact() ? Number::I32 : Number::F32;
    auto run = [=, own = Numbers{alpha, scale}.get(0), kept = Numbers{beta, scale}.get(0)] {
      spoilWorkspace(workspace, algorithm.workspaceBytes);
      multiply(product, matrices, bias, own, kept);
    };
    return enqueueOnMemory(context, stream, run) == CUDA_SUCCESS ? ok : invalid;
  });
}
