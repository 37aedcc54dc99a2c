#include "compiler/codegen/cpu/WinogradTransforms.h"

#include "ops/dialect/Ops.h"
#include "passes/select/cpu/WinogradPoints.h"

#include <cmath>

namespace ingot::cpu {
namespace {

Value add(LoopBuilder &b, Value x, Value y) { return AddOp::onScalars(b, DType::F32, x, y); }
Value subtract(LoopBuilder &b, Value x, Value y) { return SubOp::onScalars(b, DType::F32, x, y); }
Value scale(LoopBuilder &b, Value x, double factor) {
  return MulOp::onScalars(b, DType::F32, x, b.real(DType::F32, factor));
}

Value addScaled(LoopBuilder &b, Value sum, Value x, double factor) {
  return b.multiplyAdd(x, b.real(DType::F32, factor), sum);
}

/// Applies a monic polynomial to every second element of `x`, from `first`.
Value everySecond(LoopBuilder &b, ArrayRef<Value> x, size_t first, const Polynomial &factors) {
  Value sum = x[first + 2 * (factors.size() - 1)];
  for (size_t i = 0; i + 1 < factors.size(); ++i)
    sum = addScaled(b, sum, x[first + 2 * i], factors[i]);
  return sum;
}

} // namespace

Values transformInputs(LoopBuilder &b, const WinogradAxis &axis, ArrayRef<Value> x) {
  WinogradPoints points(axis.side);
  Values result;
  if (points.hasZero)
    result.push_back(everySecond(b, x, 0, points.vanishing()));
  x = x.drop_front(points.hasZero);
  for (double point : points.pairs) {
    Value shared = everySecond(b, x, 1, points.vanishing(point));
    Value signedPart = everySecond(b, x, 0, points.vanishing(point));
    for (double signedPoint : {point, -point})
      result.push_back(addScaled(b, shared, signedPart, signedPoint));
  }
  result.push_back(everySecond(b, x, 0, points.vanishing()));
  return result;
}

Values transformOutputs(LoopBuilder &b, const WinogradAxis &axis, ArrayRef<Value> products) {
  WinogradPoints points(axis.side);
  Values result(axis.tile);
  if (points.hasZero)
    result.front() = products.consume_front();
  result.back() = products.back();
  for (auto [pair, point] : llvm::enumerate(points.pairs)) {
    Value plus = products[2 * pair], minus = products[2 * pair + 1];
    std::array parts{add(b, plus, minus), subtract(b, plus, minus)};
    for (int64_t i = 0; i < axis.tile; ++i) {
      double factor = std::pow(point, i);
      result[i] = result[i] ? addScaled(b, result[i], parts[i % 2], factor)
                            : scale(b, parts[i % 2], factor);
    }
  }
  return result;
}

} // namespace ingot::cpu
