// What the parts of the stand-in for cuDNN share.

#ifndef INGOT_TESTS_STAND_IN_DNN_H
#define INGOT_TESTS_STAND_IN_DNN_H

#include "tests/stand-in/Libraries.h"

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <optional>

struct cudnnContext {
  CUcontext context;
  CUstream stream = nullptr;
};

namespace standin {

constexpr cudnnStatus_t dnnOk = CUDNN_STATUS_SUCCESS, dnnRefused = CUDNN_STATUS_BAD_PARAM;

inline cudnnStatus_t judge(const Rules &rules) { return rules.areBroken() ? dnnRefused : dnnOk; }

inline std::optional<Number> findNumber(int64_t type) {
  if (type == CUDNN_DATA_FLOAT)
    return Number::F32;
  if (type == CUDNN_DATA_HALF)
    return Number::F16;
  return type == CUDNN_DATA_BFLOAT16 ? std::optional(Number::Bf16) : std::nullopt;
}

using Integers = std::vector<int64_t>;

struct Convolution {
  struct Tensor {
    /// The batch or the features, the channels, and then the spatial axes.
    Integers sizes, strides;
    int64_t type, id, alignment;

    int64_t extent() const;
    bool isChannelsLast() const;
  };

  Rules check() const;
  /// The tensor at `result` gets what the other two give.
  void compute(const std::array<Numbers, 3> &memory) const;

  /// The image, the filter and the features.
  std::array<Tensor, 3> tensors;
  size_t result;
  Integers strides, dilations, padBefore, padAfter;
};

} // namespace standin

#endif
