// The messages of the ONNX library, and the tensors in them.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_PROTOS_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_PROTOS_H

#include "compiler/io/Json.h"
#include "ops/base/Tensor.h"

#include "llvm/Support/MemoryBuffer.h"

#include <onnx/onnx_pb.h>

#include <set>

namespace ingot::onnx {

using ::onnx::AttributeProto, ::onnx::FunctionProto, ::onnx::GraphProto, ::onnx::ModelProto;
using ::onnx::NodeProto, ::onnx::TensorProto, ::onnx::TypeProto, ::onnx::ValueInfoProto;

template <typename Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

Error parseModel(llvm::MemoryBuffer &file, ModelProto &model);
Error parseModel(StringRef bytes, ModelProto &model);

/// From a `TensorProto::DataType`.
Expected<DType> toDType(int64_t type);
/// The same, but it also takes the types of `NarrowTypes.h`.
Expected<DType> toHeldType(int64_t type);
int32_t fromDType(DType dtype);

/// One whose elements are in the message.
Expected<Tensor> readTensor(const TensorProto &tensor);
/// Puts the elements in a message that has their type already.
void writeElements(const Tensor &value, TensorProto &tensor);
/// A tensor of `shape` with `values` at `indices`, which are positions or coordinates.
Expected<Tensor> densify(const Tensor &values, const Tensor &indices, ArrayRef<int64_t> shape);
/// One whose elements are in a file, which must lie in the folder of `modelPath`. Adds it to
/// `files`.
Expected<Tensor> readExternalTensor(const TensorProto &tensor, StringRef modelPath,
                                    std::set<std::string> &files);

inline bool isExternal(const TensorProto &tensor) {
  return tensor.data_location() == TensorProto::EXTERNAL;
}

} // namespace ingot::onnx

#endif
