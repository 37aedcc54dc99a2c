#include "runtime/cuda/DnnConvolution.h"

namespace ingot::runtime {
namespace {

/// cuDNN has names of its own for each direction.
struct Direction {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t alpha, beta, window;
  /// For the image, the filter and the features.
  std::array<cudnnBackendAttributeName_t, 3> tensors;
  /// Which of those three each operand of the step is.
  std::array<int64_t, 3> operands;
};

const Direction &directionOf(abi::LibraryOp op) {
  static constexpr Direction forward{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
                                     {0, 1, 2}};
  static constexpr Direction toImage{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                                     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                                     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
                                     {2, 1, 0}};
  static constexpr Direction toFilter{
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
      {0, 2, 1}};
  if (op == abi::LibraryOp::Conv)
    return forward;
  return op == abi::LibraryOp::ConvTranspose ? toImage : toFilter;
}

} // namespace

cudnnStatus_t DnnConvolution::buildGraph() {
  const abi::LibraryCall &shape = call.shape;
  const Direction &direction = directionOf(shape.op);
  int64_t rank = shape.source.rank - 2;
  window.start(*api, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, rank)
      .setAll(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, rank, shape.padBefore.data())
      .setAll(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, rank, shape.padAfter.data())
      .setAll(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, rank, shape.dilations.data())
      .setAll(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, rank, shape.strides.data())
      .finalize();
  operation.start(*api, direction.type)
      .set(direction.window, window)
      .set(direction.alpha, CUDNN_TYPE_FLOAT, 1.F)
      .set(direction.beta, CUDNN_TYPE_FLOAT, 0.F);
  int64_t number = 0;
  for (const abi::LibraryTensor &tensor : {shape.source, shape.weights, shape.destination}) {
    tensors[number]
        .start(*api, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, toDnnType(call.details.factorType))
        .setAll(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, tensor.rank, tensor.sizes.data())
        .setAll(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, tensor.rank, tensor.strides.data())
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, number)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, call.details.alignment)
        .finalize();
    operation.set(direction.tensors[number], tensors[number]);
    ++number;
  }
  operation.finalize();
  return graph.start(*api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .finalize();
}

/// Whether its engine repeats its bits, sums in float32, and keeps a NaN to its own windows.
bool DnnConvolution::keepsNumbers(DnnDescriptor &configuration) const {
  DnnDescriptor engine;
  engine.start(*api, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                    static_cast<void *>(&engine.handle));
  // A later cuDNN may know more notes than this header.
  std::array<cudnnBackendNumericalNote_t, size_t{4} * CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  int64_t count = engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                             notes.size(), notes.data());
  auto isHarmless = [&](cudnnBackendNumericalNote_t note) {
    if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE)
      return call.details.factorType != INGOT_F32 || call.allowsTf32;
    return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
  };
  return !configuration.status && !engine.status &&
         std::all_of(notes.begin(), notes.begin() + count, isHarmless);
}

bool DnnConvolution::choosePlan(cudnnBackendHeurMode_t mode) {
  DnnDescriptor heuristic;
  heuristic.start(*api, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
      .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
      .finalize();
  auto propose = [&](int64_t most, void *into) {
    return heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, into);
  };
  int64_t count = propose(0, nullptr);
  Array<DnnDescriptor> configurations;
  Array<cudnnBackendDescriptor_t> handles;
  if (count == 0 || !configurations.allocate(count) || !handles.allocate(count))
    return false;
  for (int64_t i = 0; i < count; ++i)
    handles[i] = configurations[i].start(*api, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).handle;
  count = std::min(count, propose(count, static_cast<void *>(handles.begin())));

  for (DnnDescriptor &configuration : std::span(configurations.begin(), count)) {
    if (!keepsNumbers(configuration))
      continue;
    plan.start(*api, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
        .finalize();
    int64_t bytes = 0;
    if (plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &bytes) == 1 &&
        std::cmp_less_equal(bytes, call.workspaceBytes))
      return true;
  }
  return false;
}

ingot_status DnnConvolution::initialize(const DnnApi *library, cudnnHandle_t owner,
                                        const GpuCall &wanted) {
  api = library;
  handle = owner;
  call = wanted;
  if (ingot_status status = api->check(buildGraph(), "describe a convolution"))
    return status;
  // Timing the engines would choose another one, and so other bits, from one start to the next.
  if (choosePlan(CUDNN_HEUR_MODE_A) || choosePlan(CUDNN_HEUR_MODE_FALLBACK))
    return INGOT_OK;
  return fail(INGOT_ERROR_LIBRARY,
              "cuDNN has no deterministic engine for a convolution on this GPU that fits in %zu "
              "bytes of workspace; compile with --backend cublas or --backend generated",
              call.workspaceBytes);
}

ingot_status DnnConvolution::run(void *const *operands, void *workspace) const {
  const std::array<int64_t, 3> &numbers = directionOf(call.shape.op).operands;
  DnnDescriptor addresses;
  cudnnStatus_t status = addresses.start(*api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                             .setAll(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
                                     std::ssize(numbers), numbers.data())
                             .setAll(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                     std::ssize(numbers), static_cast<const void *>(operands))
                             .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
                             .finalize();
  return api->check(status ? status
                           : api->cudnnBackendExecute(handle, plan.handle, addresses.handle),
                    "run a convolution");
}

} // namespace ingot::runtime
