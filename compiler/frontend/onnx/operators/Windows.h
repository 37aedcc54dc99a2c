#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_WINDOWS_H
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_WINDOWS_H

#include "compiler/frontend/onnx/reader/Node.h"
#include "ops/compose/Convolution.h"

namespace ingot::onnx {

/// The attributes that convolutions and pooling share; one entry for each spatial axis.
struct Window : ConvWindow {
  Window(Node &n, ArrayRef<int64_t> kernel);

  /// Applies `auto_pad` for an image of this size.
  void fit(ArrayRef<int64_t> size);
  /// Shares `total` between the ends of an axis. The odd one goes last if `padsMoreAfter`.
  void spread(size_t axis, int64_t total, bool padsMoreAfter);
  int64_t span(size_t axis) const { return dilations[axis] * (taps[axis] - 1) + 1; }

  Shape taps;
  StringRef autoPad;
};

} // namespace ingot::onnx

#endif
