// Quantised values, and exact products of their codes.

#ifndef INGOT_OPS_COMPOSE_QUANTIZED_H
#define INGOT_OPS_COMPOSE_QUANTIZED_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// No sum of this many terms of 255 * 255 overflows.
constexpr int64_t longestSumOfCodes = 33'025;

/// The number in each element of `value`, if a few ops on constants make that plain.
std::optional<double> findNumber(Value value);

/// `scale` and `zeroPoint` broadcast as in NumPy.
Expr quantize(Expr values, Expr scale, Expr zeroPoint);
/// A null `zeroPoint` is 0.
Expr dequantize(Expr codes, Expr scale, Expr zeroPoint = {});
/// Bytes of `type`. If that changes their sign they move by 128, so they keep their order, and
/// their distance from a zero point that moves too.
Expr moveBytes(Expr bytes, DType type);

/// Bytes, and the byte that counts as zero. That broadcasts as in NumPy, and is 0 if null.
struct Codes {
  Expr bytes, zeroPoint;
};

/// Fills the padding with the one zero point that they have.
Expr padCodes(Codes codes, const Sizes &before, const Sizes &after);
/// NumPy's `matmul` of codes less their zero points, in i32. No zero point may vary along the sum.
Expr multiplyCodes(Codes lhs, Codes rhs);
/// Likewise for `conv`. The image has one zero point, and the filter at most one for each feature.
Expr convolveCodes(Codes image, Codes filter, ConvWindow window);

/// One range for all of `values`, which holds 0, as ONNX's DynamicQuantizeLinear finds it.
struct DynamicCodes : Codes {
  explicit DynamicCodes(Expr values);

  Expr scale;
};

} // namespace ingot

#endif
