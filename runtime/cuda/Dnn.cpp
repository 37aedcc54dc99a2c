// Convolutions and activations by cuDNN.

#include "runtime/cuda/DnnConvolution.h"
#include "runtime/cuda/Queue.h"

namespace ingot::runtime {
namespace {

bool isActivation(const GpuCall &call) { return call.shape.op >= abi::LibraryOp::Relu; }

cudnnActivationMode_t modeOf(abi::LibraryOp op) {
  using enum abi::LibraryOp;
  if (op == Relu)
    return CUDNN_ACTIVATION_RELU;
  return op == Tanh || op == TanhGradient ? CUDNN_ACTIVATION_TANH : CUDNN_ACTIVATION_SIGMOID;
}

class DnnCalls {
public:
  DnnCalls() = default;
  DnnCalls(const DnnCalls &) = delete;
  DnnCalls &operator=(const DnnCalls &) = delete;

  ~DnnCalls() {
    // The plans go before the handle that they were made with.
    convolutions.clear();
    if (vector)
      api.cudnnDestroyTensorDescriptor(vector);
    if (activation)
      api.cudnnDestroyActivationDescriptor(activation);
    if (handle)
      api.cudnnDestroy(handle);
  }

  static ingot_status find() { return DnnApi().load(); }

  ingot_status initialize(const Queue *owner) {
    queue = owner;
    if (!convolutions.allocate(queue->program().stepCount))
      return outOfMemory();
    if (ingot_status status = api.load())
      return status;
    cudnnStatus_t status = api.cudnnCreate(&handle);
    status = status ? status : api.cudnnSetStream(handle, queue->stream());
    status = status ? status : api.cudnnCreateTensorDescriptor(&vector);
    return api.check(status ? status : api.cudnnCreateActivationDescriptor(&activation), "start");
  }

  ingot_status prepare(const GpuCall &call) {
    if (isActivation(call) || convolutions[call.step].find(call.shape))
      return INGOT_OK;
    if (queue->isBeingRecorded())
      return fail(INGOT_ERROR_ARGUMENT, "cuDNN cannot plan a convolution while a run is being "
                                        "recorded; run once at these sizes first");
    DnnConvolution *made = nullptr;
    if (ingot_status status = create<DnnConvolution>(&made, &api, handle, call))
      return status;
    convolutions[call.step].adopt(made);
    return INGOT_OK;
  }

  ingot_status run(const GpuCall &call, void *const *operands) {
    if (isActivation(call))
      return api.check(activate(call, operands), "run an activation");
    return convolutions[call.step].find(call.shape)->run(operands, queue->workspace());
  }

private:
  /// The gradients of the graph API need the activation's input, which Ingot does not keep. These
  /// take its output.
  cudnnStatus_t activate(const GpuCall &call, void *const *operands) {
    const float one = 1, zero = 0;
    cudnnStatus_t status = api.cudnnSetTensor4dDescriptor(
        vector, CUDNN_TENSOR_NCHW, toDnnType(call.details.factorType), 1, 1, 1,
        static_cast<int>(countOf(call.shape.source)));
    status = status ? status
                    : api.cudnnSetActivationDescriptor(activation, modeOf(call.shape.op),
                                                       CUDNN_PROPAGATE_NAN, /*coef=*/0);
    if (status)
      return status;
    if (call.shape.op < abi::LibraryOp::SigmoidGradient)
      return api.cudnnActivationForward(handle, activation, &one, vector, operands[0], &zero,
                                        vector, operands[2]);
    return api.cudnnActivationBackward(handle, activation, &one, vector, operands[0], vector,
                                       operands[1], vector, operands[0], &zero, vector,
                                       operands[2]);
  }

  const Queue *queue = nullptr;
  DnnApi api;
  cudnnHandle_t handle = nullptr;
  cudnnTensorDescriptor_t vector = nullptr;
  cudnnActivationDescriptor_t activation = nullptr;
  /// By step.
  Array<RecentPlans<DnnConvolution>> convolutions;
};

} // namespace

const GpuLibrary dnnLibrary = GpuLibrary::of<DnnCalls>();

} // namespace ingot::runtime
