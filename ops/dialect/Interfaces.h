// What passes and back ends may ask of an op.

#ifndef INGOT_OPS_DIALECT_INTERFACES_H
#define INGOT_OPS_DIALECT_INTERFACES_H

#include "ops/base/ElementBuilder.h"
#include "ops/base/Expr.h"
#include "ops/base/Tensor.h"

namespace ingot {

/// How computing all of a result reads an operand, from the most to the least orderly.
enum class Reads : uint8_t {
  /// Each element of the result reads the element at its own row-major position, and no other.
  SamePosition,
  /// No element is read twice.
  AtMostOnce,
  Repeatedly,
};

using SliceAxes = std::optional<Axes>;
constexpr int64_t wholeOperand = -1;

// Interfaces.td says what these traits promise.
template <typename Op>
class IsElementwise : public mlir::OpTrait::TraitBase<Op, IsElementwise> {};
template <typename Op>
class IsCostly : public mlir::OpTrait::TraitBase<Op, IsCostly> {};
template <typename Op>
class IsFree : public mlir::OpTrait::TraitBase<Op, IsFree> {};
template <typename Op>
class IsReduction : public mlir::OpTrait::TraitBase<Op, IsReduction> {};
template <typename Op>
class IsContraction : public mlir::OpTrait::TraitBase<Op, IsContraction> {};
template <typename Op>
class IsControl : public mlir::OpTrait::TraitBase<Op, IsControl> {};
template <typename Op>
class IsInternal : public mlir::OpTrait::TraitBase<Op, IsInternal> {};

LogicalResult verifyInferredType(Operation *op);

} // namespace ingot

#include "ops/dialect/Interfaces.h.inc"

#endif
