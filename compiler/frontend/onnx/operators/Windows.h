#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_WINDOWS_H
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_WINDOWS_H

#include "compiler/frontend/onnx/reader/Node.h"
#include "ops/compose/Convolution.h"

namespace ingot::onnx {

/// The attributes that convolutions and pooling share; one entry for each spatial axis.
struct Window : ConvWindow {
  Window(Node &n, ArrayRef<int64_t> kernel);

  /// The padding before and after an image of this size, by `pads` or by `auto_pad`.
  std::pair<Sizes, Sizes> findPadding(const Sizes &size) const;
  /// Shares `total` between the ends of an axis, as `auto_pad` says.
  std::pair<Size, Size> spread(const Size &total) const;
  int64_t span(size_t axis) const { return dilations[axis] * (taps[axis] - 1) + 1; }

  Shape taps;
  StringRef autoPad;
};

} // namespace ingot::onnx

#endif
