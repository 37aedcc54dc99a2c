// ONNX's integers of 2 and 4 bits, and its floats of 4 and 8. A file packs them into bytes. Ingot
// holds each in a byte of its own: an integer as its number, and a float as its bits.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_NARROWTYPES_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_NARROWTYPES_H

#include "ops/base/Tensor.h"
#include "ops/compose/FloatBits.h"

namespace ingot::onnx {

struct NarrowType {
  /// The least and the greatest byte that holds an element.
  std::pair<int, int> range() const {
    int least = held == DType::I8 ? -(1 << (bits - 1)) : 0;
    return {least, least + (1 << bits) - 1};
  }
  std::string describeRange() const;
  int64_t packedBytes(int64_t count) const { return ceilDiv(count, 8 / bits); }
  /// Fails unless each element of `tensor`, of whatever type, is in `range()`.
  Error check(const Tensor &tensor) const;
  Expected<Tensor> unpack(ArrayRef<int64_t> shape, StringRef bytes) const;
  std::string pack(const Tensor &tensor) const;

  /// Its `TensorProto::DataType`.
  int32_t number;
  StringRef name;
  int bits;
  DType held = DType::U8;
  /// None for an integer.
  std::optional<FloatFormat> format;
};

/// Takes a `TensorProto::DataType`. Null for any other type.
const NarrowType *findNarrowType(int64_t type);

/// What an operator does with inputs of these types.
enum class NarrowUse : uint8_t {
  Refuses,
  /// It says itself which of its results have them.
  Reads,
  /// Its results are elements of its first input.
  Moves
};
NarrowUse findNarrowUse(StringRef name);

} // namespace ingot::onnx

#endif
