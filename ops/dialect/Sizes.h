// How sizes that vary are held in types and attributes.

#ifndef INGOT_OPS_DIALECT_SIZES_H
#define INGOT_OPS_DIALECT_SIZES_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// Of a ranked tensor or a buffer. One that inference has yet to find is `ShapedType::kDynamic`.
Sizes sizesOf(Type type);
inline Sizes sizesOf(Value value) { return sizesOf(value.getType()); }
inline int64_t rankOf(Value value) { return cast<ShapedType>(value.getType()).getRank(); }
/// The number of its elements.
inline Size countOf(Value value) { return sizesOf(value).product(); }
Size bytesOf(Type type);
/// The room that it needs in any run.
int64_t mostBytesOf(Type type);

/// Whether some size of a tensor or buffer is chosen at run time.
bool hasVaryingSize(Type type);
/// Whether `op` has such an operand or result, or such a size in an attribute.
bool usesVaryingSizes(Operation *op);

/// Only for a value whose sizes are all numbers.
ArrayRef<int64_t> shapeOf(Type type);
inline ArrayRef<int64_t> shapeOf(Value value) { return shapeOf(value.getType()); }

RankedTensorType makeTensorType(const Sizes &sizes, Type element);
/// A tensor with the elements of `like`.
inline RankedTensorType withSizes(Type like, const Sizes &sizes) {
  return makeTensorType(sizes, cast<ShapedType>(like).getElementType());
}
mlir::MemRefType makeBufferType(Type tensor);

/// A plain array of integers if they are all fixed, and otherwise a `SizesAttr`.
Attribute makeSizesAttr(MLIRContext *context, const Sizes &sizes);
Sizes readSizesAttr(Attribute attribute);

} // namespace ingot

#endif
