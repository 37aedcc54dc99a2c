#include "compiler/codegen/cpu/WinogradTransforms.h"

#include "ops/dialect/Ops.h"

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

Values WinogradTransforms::input(LoopBuilder &b, ArrayRef<Value> x) const {
  Values result{everySecond(b, x, 0, vanishingAt(points))};
  for (double point : points) {
    Value even = everySecond(b, x, 2, vanishingAt(points, point));
    Value odd = everySecond(b, x, 1, vanishingAt(points, point));
    for (double signedPoint : {point, -point})
      result.push_back(addScaled(b, even, odd, signedPoint));
  }
  result.push_back(everySecond(b, x, 1, vanishingAt(points)));
  return result;
}

Values WinogradTransforms::output(LoopBuilder &b, ArrayRef<Value> products) const {
  Values result(tile);
  result.front() = products.front();
  result.back() = products.back();
  for (auto [pair, point] : llvm::enumerate(points)) {
    Value plus = products[1 + 2 * pair], minus = products[2 + 2 * pair];
    std::array parts{add(b, plus, minus), subtract(b, plus, minus)};
    for (int64_t i = 0; i < tile; ++i) {
      double factor = std::pow(point, i);
      result[i] = result[i] ? addScaled(b, result[i], parts[i % 2], factor)
                            : scale(b, parts[i % 2], factor);
    }
  }
  return result;
}

} // namespace ingot::cpu
