// What the ops of Calls.td share.

#ifndef INGOT_OPS_DIALECT_CALLS_H
#define INGOT_OPS_DIALECT_CALLS_H

#include "ops/base/Expr.h"

namespace ingot {

using UserFunction = int (*)(const void *const *inputs, void *const *outputs,
                             const int64_t *const *shapes, const int64_t *ranks);

struct CallResults {
  /// Those of a `call` or an `invoke`. None if its attributes contradict one another.
  template <typename Op>
  static std::optional<CallResults> of(Op op) {
    return read(op.getDtypes(), op.getRanks(), op.getSizes());
  }
  static std::optional<CallResults> read(ArrayRef<int64_t> dtypes, ArrayRef<int64_t> ranks,
                                         const Sizes &sizes);

  void add(DType dtype, const Sizes &shape);
  size_t size() const { return shapes.size(); }
  /// Where each lies among the bytes of an `invoke`, and then where those end. They begin with the
  /// i32 that the function returns.
  Integers listOffsets() const;
  /// All of them from a call of `function`, and then what it returns. `gradient` may be empty.
  SmallVector<Expr> call(ExprBuilder &b, StringRef function, ValueRange inputs, size_t tensors = 0,
                         StringRef gradient = "") const;

  Integers dtypes;
  SmallVector<Sizes, 1> shapes;
};

} // namespace ingot

#endif
