// MXNet's quantised values, as its build with oneDNN has them.

#ifndef INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_QUANTIZED_H
#define INGOT_COMPILER_FRONTEND_MXNET_OPERATORS_QUANTIZED_H

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Quantized.h"

namespace ingot::mxnet {

/// Codes with no zero point, and the range of the numbers that they stand for. A graph has them as
/// three values.
struct Ranged {
  /// The inputs `codes`, `least` and the one after that.
  static Ranged read(Node &n, size_t codes, size_t least);

  /// The larger magnitude of the range.
  Expr reach() const;
  /// How many steps a number of 1 takes.
  Expr stepsPerUnit() const;
  Results results() const { return {codes, least.reshape({1}), most.reshape({1})}; }

  Expr codes, least, most;
};

/// As `Ranged::stepsPerUnit`, for bytes of `type`.
Expr countSteps(DType type, Expr reach);
/// The nearest integers of `type`, saturated.
Expr roundSteps(Expr steps, DType type);
/// The range that calibration gave the node's result, if any, with no codes yet.
std::optional<Ranged> readCalibration(Node &n);
/// Sums of products, with the range that MXNet gives them.
Ranged withRangeOfProduct(Expr sums, const Ranged &data, Expr otherReach);
/// The one output of an operator inside the node. A stand-in after a problem.
Expr applyOne(Node &n, StringRef kind, mlir::DictionaryAttr settings, ValueRange operands);

/// The sums of a Convolution or a FullyConnected on bytes, whose `bias` of i32 may be null.
Expr sumLayer(Node &n, StringRef kind, Settings &settings, Expr data, Expr weight, Expr bias);
/// What such a layer asks of the shapes of the data, the weight and, if it has one, the bias.
void constrainLayer(PendingNode &n, StringRef kind, Settings &settings);
/// The inputs from `first` on are ranges.
void constrainRanges(PendingNode &n, size_t first);

} // namespace ingot::mxnet

#endif
