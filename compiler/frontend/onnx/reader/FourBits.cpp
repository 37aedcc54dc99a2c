#include "compiler/frontend/onnx/reader/FourBits.h"

#include "compiler/frontend/onnx/reader/Protos.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::onnx {

bool isFourBitType(int64_t type) { return type == TensorProto::INT4 || type == TensorProto::UINT4; }

Error checkFourBits(const Tensor &tensor, DType dtype) {
  auto [least, most] = fourBitRange(dtype);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    if (int64_t number = tensor.integer(i); number < least || number > most)
      return makeError("it holds {0}, but its four bits go from {1} to {2}", number, least, most);
  return Error::success();
}

Expected<Tensor> unpackFourBits(DType dtype, ArrayRef<int64_t> shape, StringRef bytes) {
  if (!isValidShape(shape) || ceilDiv(product(shape), 2) != std::ssize(bytes))
    return makeError("its {0} bytes do not suit the shape {1} with four bits to an element",
                     bytes.size(), formatShape(shape));
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  int signBit = dtype == DType::I8 ? 8 : 0;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    int bits = (bytes.bytes_begin()[i / 2] >> (i % 2 * 4)) & 15;
    tensor.data()[i] = static_cast<char>((bits ^ signBit) - signBit);
  }
  return tensor;
}

std::string packFourBits(const Tensor &tensor) {
  std::string bytes(ceilDiv(tensor.size(), 2), '\0');
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    bytes[i / 2] = static_cast<char>(bytes[i / 2] | ((tensor.data()[i] & 15) << (i % 2 * 4)));
  return bytes;
}

FourBitUse findFourBitUse(StringRef name) {
  constexpr StringRef readers = "Cast CastLike DequantizeLinear Identity Loop QuantizeLinear Shape "
                                "Size com.microsoft.GatherBlockQuantized";
  constexpr StringRef movers = "Flatten Pad Reshape Squeeze Transpose Unsqueeze";
  if (llvm::is_contained(llvm::split(readers, ' '), name))
    return FourBitUse::Reads;
  return llvm::is_contained(llvm::split(movers, ' '), name) ? FourBitUse::Moves
                                                            : FourBitUse::Refuses;
}

} // namespace ingot::onnx
