#include "ops/compose/Reductions.h"

namespace ingot {

Expr extreme(ExprBuilder &b, DType dtype, const Sizes &shape, bool greatest) {
  if (isFloat(dtype))
    return b.constant(dtype, shape, greatest ? HUGE_VAL : -HUGE_VAL);
  int64_t bits = 8 * byteSizeOf(dtype),
          number = greatest ? llvm::maxIntN(bits) : llvm::minIntN(bits);
  if (isUnsigned(dtype))
    number = greatest ? static_cast<int64_t>(llvm::maxUIntN(bits)) : 0;
  return b.createAs<ConstantOp>(dtype, shape, b.ops().getI64IntegerAttr(number));
}

Expr findExtreme(Expr x, ArrayRef<int64_t> axes, ReduceKind kind) {
  Sizes shape = x.sizes();
  if (Sizes(permute(shape, axes)).product() != 0) {
    Expr numbers = x.dtype() == DType::Bool ? x.cast(DType::U8) : x;
    return numbers.reduce(kind, axes).cast(x.dtype());
  }
  for (int64_t axis : axes)
    shape[axis] = 1;
  return extreme(x.builder(), x.dtype(), shape, /*greatest=*/kind == ReduceKind::Min);
}

/// Each round joins a prefix to the one before it, which doubles its length.
Expr accumulate(Expr x, int64_t axis, double neutral, function_ref<Expr(Expr, Expr)> function) {
  if (x.builder().failed())
    return x;
  Expr rows = groupAxes(x, axis, axis + 1);
  Size length = x.sizes()[axis];
  for (int64_t reach = 1; reach < length.max(); reach *= 2)
    rows = function(rows, rows.pad({0, reach, 0}, {0, 0, 0}, neutral).sliceAxis(1, 0, length));
  return rows.reshape(x.sizes());
}

Expr logSumExp(Expr x, ArrayRef<int64_t> axes) {
  Expr largest = apply<StopGradientOp>(findExtreme(x, axes, ReduceKind::Max));
  Expr shift = select(apply<AbsOp>(largest) < HUGE_VAL, largest, 0);
  return apply<LogOp>(apply<ExpOp>(x - shift).sum(axes)) + shift;
}

} // namespace ingot
