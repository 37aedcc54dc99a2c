#ifndef INGOT_RUNTIME_CUDA_DNNCONVOLUTION_H
#define INGOT_RUNTIME_CUDA_DNNCONVOLUTION_H

#include "runtime/cuda/DnnApi.h"
#include "runtime/cuda/Library.h"

namespace ingot::runtime {

/// A convolution or one of its gradients, as a graph of cuDNN with a plan to run it.
class DnnConvolution {
public:
  ingot_status initialize(const DnnApi *library, cudnnHandle_t owner, const GpuCall &wanted);
  const abi::LibraryCall &described() const { return call.shape; }
  ingot_status run(void *const *operands, void *workspace) const;

private:
  cudnnStatus_t buildGraph();
  /// Takes the first engine that `mode` proposes and that suits the call, if there is one.
  bool choosePlan(cudnnBackendHeurMode_t mode);
  bool keepsNumbers(DnnDescriptor &configuration) const;

  const DnnApi *api = nullptr;
  cudnnHandle_t handle = nullptr;
  GpuCall call{};
  /// The image, the filter and the features. A tensor's place here is its number for cuDNN.
  std::array<DnnDescriptor, 3> tensors;
  DnnDescriptor window, operation, graph, plan;
};

} // namespace ingot::runtime

#endif
