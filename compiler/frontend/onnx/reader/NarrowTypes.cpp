#include "compiler/frontend/onnx/reader/NarrowTypes.h"

#include "compiler/frontend/onnx/reader/Protos.h"

#include "llvm/ADT/StringExtras.h"

namespace ingot::onnx {

const NarrowType *findNarrowType(int64_t type) {
  using enum FloatFormat::Specials;
  static constexpr NarrowType types[] = {
      {TensorProto::INT2, "int2", 2, DType::I8},
      {TensorProto::UINT2, "uint2", 2},
      {TensorProto::INT4, "int4", 4, DType::I8},
      {TensorProto::UINT4, "uint4", 4},
      {TensorProto::FLOAT4E2M1, "float4e2m1", 4, DType::U8, FloatFormat{2, 1, None}},
      {TensorProto::FLOAT8E4M3FN, "float8e4m3fn", 8, DType::U8, FloatFormat{4, 3, LastIsNan}},
      {TensorProto::FLOAT8E4M3FNUZ, "float8e4m3fnuz", 8, DType::U8,
       FloatFormat{4, 3, MinusZeroIsNan}},
      {TensorProto::FLOAT8E5M2, "float8e5m2", 8, DType::U8, FloatFormat{5, 2, Ieee}},
      {TensorProto::FLOAT8E5M2FNUZ, "float8e5m2fnuz", 8, DType::U8,
       FloatFormat{5, 2, MinusZeroIsNan}},
      {TensorProto::FLOAT8E8M0, "float8e8m0", 8, DType::U8, FloatFormat{8, 0, LastIsNan}},
  };
  const NarrowType *found = std::ranges::find(types, type, &NarrowType::number);
  return found == std::end(types) ? nullptr : found;
}

std::string NarrowType::describeRange() const {
  return llvm::formatv("{0}{1} goes from {2} to {3}", format ? "a code of " : "", name,
                       range().first, range().second);
}

Error NarrowType::check(const Tensor &tensor) const {
  if (format && isFloat(tensor.dtype()))
    return makeError("it holds floats, but {0} is given as its bits, in u8", name);
  auto [least, most] = range();
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    if (int64_t element = tensor.integer(i); element < least || element > most)
      return makeError("it holds {0}, but {1}", element, describeRange());
  return Error::success();
}

Expected<Tensor> NarrowType::unpack(ArrayRef<int64_t> shape, StringRef bytes) const {
  if (!isValidShape(shape) || packedBytes(product(shape)) != std::ssize(bytes))
    return makeError("its {0} bytes do not suit the shape {1} with {2} bits to an element",
                     bytes.size(), formatShape(shape), bits);
  Tensor tensor = Tensor::uninitialized(held, shape);
  int signBit = -range().first, mask = (1 << bits) - 1;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    int code = (bytes.bytes_begin()[i * bits / 8] >> (i * bits % 8)) & mask;
    tensor.data()[i] = static_cast<char>((code ^ signBit) - signBit);
  }
  return tensor;
}

std::string NarrowType::pack(const Tensor &tensor) const {
  std::string bytes(packedBytes(tensor.size()), '\0');
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    char &byte = bytes[i * bits / 8];
    byte = static_cast<char>(byte | ((tensor.data()[i] & ((1 << bits) - 1)) << (i * bits % 8)));
  }
  return bytes;
}

NarrowUse findNarrowUse(StringRef name) {
  constexpr StringRef readers = "BitCast Cast CastLike DequantizeLinear Identity Loop "
                                "QuantizeLinear Shape Size com.microsoft.GatherBlockQuantized";
  constexpr StringRef movers =
      "Expand Flatten Gather Pad Reshape Slice Squeeze Transpose Unsqueeze";
  if (llvm::is_contained(llvm::split(readers, ' '), name))
    return NarrowUse::Reads;
  return llvm::is_contained(llvm::split(movers, ' '), name) ? NarrowUse::Moves : NarrowUse::Refuses;
}

} // namespace ingot::onnx
