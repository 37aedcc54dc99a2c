// What an op needs from a back end to say how one element of its result is computed.

#ifndef INGOT_OPS_BASE_ELEMENTBUILDER_H
#define INGOT_OPS_BASE_ELEMENTBUILDER_H

#include "ops/base/Index.h"
#include "ops/dialect/Sizes.h"

namespace ingot {

/// The condition `0 <= index < extent`.
struct Bound {
  Index index;
  Size extent;
};

/// The type in which to combine `count` elements of `type`.
DType chooseTotalType(ReduceKind kind, DType type, const Size &count);

/// Builds `arith` and `math` ops on elements. A back end may make each "element" a vector of
/// them, so ops take their types from `typeFor` or from other elements.
///
/// Every op rounds its result, so a value has the same bits wherever a kernel computes it again.
/// Only the steps inside one op may share a rounding. Floats narrower than 32 bits are held as f32.
class ElementBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  virtual ~ElementBuilder() = default;

  /// The element of `tensor` at `at`.
  virtual Value read(Value tensor, ArrayRef<Index> at) = 0;
  /// The element of an i64 tensor, clamped to [0, extent).
  virtual Index readIndex(Value tensor, ArrayRef<Index> at, const Size &extent) = 0;
  /// The `word`th element of `type` in the memory of `tensor`. Null if it is not in memory.
  virtual Value readWord(Value tensor, DType type, const Index &word) = 0;
  /// The entry of a `table` of 256 bytes for `byte`, which was read at `at`.
  virtual Value lookUp(Value table, Value byte, ArrayRef<Index> at) = 0;
  /// `index` as an i64 element.
  virtual Value valueOf(const Index &index) = 0;
  /// `inside()` where all `bounds` hold, and `outside` elsewhere. Only `inside` may read there.
  virtual Value guard(ArrayRef<Bound> bounds, function_ref<Value()> inside, Value outside) = 0;
  /// Combines `term` over every index below `extents`, in any order.
  virtual Value reduce(ReduceKind kind, DType type, const Sizes &extents,
                       function_ref<Value(ArrayRef<Index>)> term) = 0;
  /// `scalar`, or a vector of it.
  virtual Type widen(Type scalar) = 0;
  /// The logistic and the standard normal distribution function, of f32 or f64. They are most of
  /// what activations cost, so a back end may have shorter ways than by `math` ops.
  virtual Value sigmoid(DType type, Value x);
  virtual Value normalShare(DType type, Value x);

  Type typeFor(DType type);
  Value real(DType type, double value);
  Value integer(DType type, int64_t value);
  Value convert(Value element, DType from, DType to);
  /// A byte less `zeroPoint`, as i32. An element of another type stays as it is.
  Value centre(Value element, DType type, int64_t zeroPoint);
  /// Drops the precision that `type` does not have.
  Value round(Value element, DType type);
  Value compare(Predicate predicate, DType type, Value lhs, Value rhs);
  Value select(Value condition, Value onTrue, Value onFalse);
  Value combine(ReduceKind kind, DType type, Value lhs, Value rhs);
  /// `lhs * rhs + addend`. Floats are rounded once on a target that can.
  Value multiplyAdd(Value lhs, Value rhs, Value addend);
  /// A product that is only a term of a sum, which may therefore add floats unrounded.
  Value productTerm(Value lhs, Value rhs);
  /// As `combine`, but takes a `productTerm` apart.
  Value accumulate(ReduceKind kind, DType type, Value total, Value term);
  /// The value that `combine` leaves any other unchanged with.
  Value identity(ReduceKind kind, DType type);

private:
  Value constant(mlir::TypedAttr scalar);
  Value floatToInteger(Value element, DType from, DType to);
};

} // namespace ingot

#endif
