// A stand-in for cuDNN's handles and activations.

#include "tests/stand-in/Dnn.h"

using namespace standin;

struct cudnnTensorStruct {
  Numbers at(const void *first) const { return {first, type, count}; }

  Number type = Number::F32;
  int64_t count = 0;
};

struct cudnnActivationStruct {
  double apply(double x) const {
    if (mode == CUDNN_ACTIVATION_RELU)
      return x > 0 || (std::isnan(x) && keepsNan) ? x : 0;
    return mode == CUDNN_ACTIVATION_TANH ? std::tanh(x) : 1 / (1 + std::exp(-x));
  }

  double slopeAt(double y) const { return mode == CUDNN_ACTIVATION_TANH ? 1 - y * y : y * (1 - y); }

  cudnnActivationMode_t mode = CUDNN_ACTIVATION_IDENTITY;
  bool keepsNan = false;
};

/// Sets each element of the last of `tensors` to what `compute` gives for its position.
static cudnnStatus_t activate(const char *name, cudnnHandle_t handle, Rules rules,
                              const void *alpha, const void *beta,
                              const std::vector<Numbers> &tensors,
                              const std::function<double(int64_t)> &compute) {
  return callLibrary(name, handle->context, dnnRefused, [&](CUcontext context) {
    Numbers result = tensors.back();
    for (const Numbers &each : tensors)
      rules
          .need(each.count > 0 && each.liesOn(context, 1), "a tensor is not in the device's memory")
          .need(each.count == result.count && each.type == result.type, "the tensors differ")
          .need(!each.overlaps(result) || each.first == result.first, "the result overlaps a part");
    if (judge(rules.need(*static_cast<const float *>(alpha) == 1 &&
                             *static_cast<const float *>(beta) == 0,
                         "only an alpha of 1 and a beta of 0 work here")))
      return dnnRefused;
    auto run = [=] {
      for (int64_t i = 0; i < result.count; ++i)
        result.set(i, compute(i));
    };
    return enqueueOnMemory(context, handle->stream, run) == CUDA_SUCCESS ? dnnOk : dnnRefused;
  });
}

const char *cudnnGetErrorString(cudnnStatus_t) { return "refused by the stand-in"; }

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  return callLibrary(__func__, nullptr, dnnRefused, [&](CUcontext context) {
    if (judge(Rules().need(!isCapturing(context), "a handle is made during a capture")))
      return dnnRefused;
    ++context->resources;
    *handle = new cudnnContext{context};
    return dnnOk;
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return callLibrary(__func__, handle->context, dnnRefused, [&](CUcontext context) {
    --context->resources;
    delete handle;
    return dnnOk;
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return dnnOk;
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensor) {
  *tensor = new cudnnTensorStruct;
  return dnnOk;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  delete tensor;
  return dnnOk;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  *tensor = {findNumber(type).value_or(Number::I8), int64_t{n} * c * h * w};
  return judge(Rules()
                   .need(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_HALF,
                         "an activation is of float32 or float16")
                   .need(std::min({n, c, h, w}) > 0 && tensor->count <= INT32_MAX,
                         "a tensor is empty, or has more than 2^31 elements"));
}

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *activation) {
  *activation = new cudnnActivationStruct;
  return dnnOk;
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activation) {
  delete activation;
  return dnnOk;
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nan,
                                           double) {
  *activation = {mode, nan == CUDNN_PROPAGATE_NAN};
  return judge(Rules().need(mode <= CUDNN_ACTIVATION_TANH, "there is no such activation here"));
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t activation,
                                     const void *alpha, cudnnTensorDescriptor_t xShape,
                                     const void *x, const void *beta,
                                     cudnnTensorDescriptor_t yShape, void *y) {
  return activate(
      __func__, handle, {}, alpha, beta, {xShape->at(x), yShape->at(y)},
      [own = *activation, in = xShape->at(x)](int64_t i) { return own.apply(in.get(i)); });
}

cudnnStatus_t cudnnActivationBackward(cudnnHandle_t handle, cudnnActivationDescriptor_t activation,
                                      const void *alpha, cudnnTensorDescriptor_t yShape,
                                      const void *y, cudnnTensorDescriptor_t dyShape,
                                      const void *dy, cudnnTensorDescriptor_t xShape, const void *x,
                                      const void *beta, cudnnTensorDescriptor_t dxShape, void *dx) {
  return activate(__func__, handle,
                  Rules().need(activation->mode != CUDNN_ACTIVATION_RELU,
                               "the manual does not say what ReLU's gradient makes of a NaN"),
                  alpha, beta, {yShape->at(y), dyShape->at(dy), xShape->at(x), dxShape->at(dx)},
                  [own = *activation, out = yShape->at(y), head = dyShape->at(dy)](int64_t i) {
                    return head.get(i) * own.slopeAt(out.get(i));
                  });
}
