// ONNX's int4 and uint4. A file packs two to a byte, and Ingot holds each in an i8 or a u8.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_FOURBITS_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_FOURBITS_H

#include "ops/base/Tensor.h"

namespace ingot::onnx {

/// Takes a `TensorProto::DataType`.
bool isFourBitType(int64_t type);

/// The least and the greatest number of the type that is held as `dtype`.
inline std::pair<int, int> fourBitRange(DType dtype) {
  return dtype == DType::I8 ? std::pair(-8, 7) : std::pair(0, 15);
}
/// Fails unless each element of `tensor`, of whatever type, is in that range.
Error checkFourBits(const Tensor &tensor, DType dtype);

Expected<Tensor> unpackFourBits(DType dtype, ArrayRef<int64_t> shape, StringRef bytes);
std::string packFourBits(const Tensor &tensor);

/// What an operator does with inputs of four bits.
enum class FourBitUse : uint8_t {
  Refuses,
  /// It says itself which of its results have four bits.
  Reads,
  /// Its results are elements of its first input.
  Moves
};
FourBitUse findFourBitUse(StringRef name);

} // namespace ingot::onnx

#endif
