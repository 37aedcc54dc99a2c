#include "compiler/frontend/mxnet/reader/Number.h"

#include "ops/dialect/Ops.h"

#include <cmath>

namespace ingot::mxnet {

Number::Number(ExprBuilder &b, const Size &size)
    : value(static_cast<double>(size.constant())),
      scalar(size.isFixed() ? Expr() : b.constant(DType::I64, {}, size)) {}

Expr Number::vector(ExprBuilder &b, DType dtype, ArrayRef<Number> numbers) {
  auto element = [&](const Number &number) {
    return number.scalar ? number.scalar.cast(dtype).reshape({1})
                         : b.constant(dtype, 1, number.value);
  };
  return numbers.empty() ? b.constant(dtype, 0, 0)
                         : b.concat(llvm::map_to_vector(numbers, element), 0);
}

Number Number::squareRoot() const {
  return scalar ? Number(0, apply<SqrtOp>(widened().tensor)) : std::sqrt(value);
}

} // namespace ingot::mxnet
