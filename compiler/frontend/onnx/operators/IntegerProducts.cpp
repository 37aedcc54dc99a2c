// Products and convolutions of codes.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

enum class Side : uint8_t { Left, Right };

/// A scale or a zero point of a factor: one in all, or one for each row on the left or each column
/// on the right.
Expr alongResult(Node &n, Expr parameter, Side side) {
  if (!parameter || parameter.count() == 1)
    return parameter ? parameter.reshape({}) : parameter;
  if (parameter.rank() == 1)
    return side == Side::Left ? insertAxis(parameter, 1) : parameter;
  n.require(parameter.sizes().takeBack(2)[side == Side::Left] == 1,
            "a scale or zero point of shape " + parameter.sizes().str() + " varies along the sum");
  return parameter;
}

Codes readCodes(Node &n, size_t bytes, size_t zeroPoint, Side side) {
  n.require(isByte(n[bytes].dtype()) && (!n[zeroPoint] || n[zeroPoint].dtype() == n[bytes].dtype()),
            "it needs int8 or uint8, and a zero point of the same type");
  return {n[bytes], alongResult(n, n.zeroPoints(zeroPoint), side)};
}

Expr readScale(Node &n, size_t input, Side side) {
  return alongResult(n, n[input].cast(DType::F32), side);
}

/// The float that each sum stands for. Scales may not enlarge the result.
Expr scaleSums(Expr sums, Expr scale) {
  return sums.cast(DType::F32) * scale.broadcast(sums.sizes());
}

/// `result` is the input that has the result's scale, which its zero point follows.
Expr requantize(Node &n, Expr sums, Expr scale, size_t result) {
  Expr steps = scaleSums(sums, scale / n.scalar(result).cast(DType::F32));
  return apply<NearestOp>(steps, n.scalar(result + 1));
}

/// The inputs of the operators that take bytes, a scale and a zero point for each factor.
enum Scaled : uint8_t { Lhs, LhsScale, LhsZero, Rhs, RhsScale, RhsZero };

Expr readBothScales(Node &n) {
  Expr lhs = readScale(n, LhsScale, Side::Left);
  return lhs * readScale(n, RhsScale, Side::Right);
}

Expr multiplyInputs(Node &n, size_t lhsZero, size_t rhs, size_t rhsZero) {
  Codes lhs = readCodes(n, 0, lhsZero, Side::Left);
  return multiplyCodes(lhs, readCodes(n, rhs, rhsZero, Side::Right));
}

/// Channels-last.
Expr convolveInputs(Node &n, size_t dataZero, size_t weight, size_t weightZero) {
  Expr zeroPoint = n[dataZero] ? n.scalar(dataZero) : Expr();
  Codes filter = readCodes(n, weight, weightZero, Side::Right);
  auto [image, window] = readConvolution(n, filter.bytes, zeroPoint);
  if (!n.ok())
    return image;
  return convolveCodes({image, zeroPoint}, {toFilter(filter.bytes), filter.zeroPoint}, window);
}

Results expandQLinearConv(Node &n) {
  enum Input : uint8_t { ResultScale = 6, Bias = 8 };
  Expr sums = convolveInputs(n, LhsZero, Rhs, RhsZero);
  if (!n.ok() || !n.hasShape(Bias, sums.sizes().back()))
    return {};
  Expr scale = n.scalar(LhsScale) * readScale(n, RhsScale, Side::Right);
  return fromChannelsLast(requantize(n, n[Bias] ? sums + n[Bias] : sums, scale, ResultScale));
}

Results expandQGemm(Node &n) {
  enum Input : uint8_t { Bias = 6, ResultScale, ResultZero };
  if (!n.hasRank(Lhs, 2) || !n.hasRank(Rhs, 2) ||
      !n.require(!n[ResultScale] == !n[ResultZero],
                 "it needs both y_scale and y_zero_point, or neither"))
    return {};
  n.data[Lhs] = n[Lhs].moveAxis(n.flag("transA"), 0);
  n.data[Rhs] = n[Rhs].moveAxis(n.flag("transB"), 0);
  Expr sums = multiplyInputs(n, LhsZero, Rhs, RhsZero);
  sums = n[Bias] ? sums + n[Bias].broadcast(sums.sizes()) : sums;
  Expr scale = readBothScales(n) * n.real("alpha", 1);
  return n[ResultScale] ? requantize(n, sums, scale, ResultScale) : scaleSums(sums, scale);
}

Expr addOptionalBias(Node &n, Expr x, size_t bias) {
  return n[bias] ? x + n[bias].widened().broadcast(x.sizes()) : x;
}

Results expandMatMulToFloat(Node &n) {
  enum Input : uint8_t { A, B, AScale, BScale, AZero, BZero, Bias };
  Codes lhs = readCodes(n, A, AZero, Side::Left);
  Expr y = multiplyByWeights(n, lhs, readScale(n, AScale, Side::Left), {B, BScale, BZero});
  return addOptionalBias(n, y, Bias).cast(n[AScale].dtype());
}

Results expandDynamicMatMul(Node &n) {
  enum Input : uint8_t { A, B, BScale, BZero, Bias };
  DynamicCodes lhs(n[A]);
  return addOptionalBias(n, multiplyByWeights(n, lhs, lhs.scale, {B, BScale, BZero}), Bias);
}

} // namespace

Expr multiplyByWeights(Node &n, Codes lhs, Expr lhsScale, ScaledInput rhs) {
  Expr sums = multiplyCodes(lhs, readCodes(n, rhs.bytes, rhs.zeroPoint, Side::Right));
  return scaleSums(sums, lhsScale * readScale(n, rhs.scale, Side::Right));
}

void addIntegerProductOperators(OperatorTable &table) {
  table.add("MatMulInteger", [](Node &n) { return multiplyInputs(n, 2, 1, 3); });
  table.add("QLinearMatMul", [](Node &n) {
    Expr sums = multiplyInputs(n, LhsZero, Rhs, RhsZero);
    return requantize(n, sums, readBothScales(n), 6);
  });
  table.add("ConvInteger", [](Node &n) {
    Expr sums = convolveInputs(n, 2, 1, 3);
    return n.ok() ? fromChannelsLast(sums) : sums;
  });
  table.add("QLinearConv", expandQLinearConv);
  table.add("com.microsoft.QGemm", expandQGemm);
  table.add("com.microsoft.MatMulIntegerToFloat", expandMatMulToFloat);
  table.add("com.microsoft.DynamicQuantizeMatMul", expandDynamicMatMul);
}

} // namespace ingot::onnx
