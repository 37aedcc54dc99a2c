#include "ops/compose/Normalization.h"

namespace ingot {

Expr standardize(Expr x, ArrayRef<int64_t> axes, double epsilon, bool uncentred) {
  return x.builder().create<StandardizeOp>(x, axes, llvm::APFloat(epsilon), uncentred);
}

Expr scaleAndShift(Expr x, Expr scale, Expr shift, int64_t axis) {
  Expr scaled = x * scale.cast(x.dtype()).alongAxis(axis, x.rank());
  return scaled + shift.cast(x.dtype()).alongAxis(axis, x.rank());
}

Expr localResponseNorm(Expr x, int64_t size, double alpha, double beta, double bias) {
  int64_t rank = x.rank();
  Integers ones(rank - 1, 1), none(rank - 1, 0);
  Expr wide = x.widened();
  Expr squares = (wide * wide)
                     .pad(join({none, (size - 1) / 2}), join({none, size / 2}))
                     .windows(join({ones, size}), join({ones, 1}));
  Expr base =
      squares.sum(2 * rank - 1).reshape(x.sizes()) * (alpha / static_cast<double>(size)) + bias;
  // With a positive base, exp and log do what pow does, and they are vectorised.
  Expr scale = bias > 0 && alpha >= 0 && beta != 0 ? apply<ExpOp>(apply<LogOp>(base) * -beta)
                                                   : apply<PowOp>(base, -beta);
  return (wide * scale).cast(x.dtype());
}

} // namespace ingot
