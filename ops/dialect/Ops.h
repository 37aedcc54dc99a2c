// The ops of the `ingot` dialect.

#ifndef INGOT_OPS_DIALECT_OPS_H
#define INGOT_OPS_DIALECT_OPS_H

#include "ops/dialect/Interfaces.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ops/dialect/Ops.h.inc"

namespace ingot {

/// Reports that `op` is invalid, for `inferType` to return.
template <typename... Args>
RankedTensorType invalid(Operation *op, const char *format, Args &&...args) {
  mlir::emitError(op->getLoc()) << op->getName().stripDialect() << " "
                                << llvm::formatv(format, std::forward<Args>(args)...).str();
  return {};
}

/// What `value` is a reshape of, or else itself.
Value skipReshapes(Value value);

/// Whether no size is negative in every run, and the tensor is never too large.
inline bool isValidShape(const std::same_as<Sizes> auto &sizes) {
  return isValidShape(sizes.max());
}
std::string describeInvalidShape(const Sizes &sizes);
void requireWindowsToFit(ExprBuilder &b, const ConvGeometry &g);
/// Whether `axes` is strictly ascending and within `rank`.
bool areValidAxes(ArrayRef<int64_t> axes, int64_t rank);
/// Whether `sizes` has `count` entries, each from `least` to `maxElements`.
bool areValidSizes(ArrayRef<int64_t> sizes, size_t count, int64_t least);
/// The one type that all operands of `op` have.
RankedTensorType inferUniformType(Operation *op, bool takesIntegers);

} // namespace ingot

#endif
