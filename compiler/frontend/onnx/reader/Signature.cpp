#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/frontend/onnx/reader/Protos.h"

namespace ingot::onnx {

/// A size is a number, a name, or null.
static Json describeValue(const ValueInfoProto &value) {
  const TypeProto::Tensor &tensor = value.type().tensor_type();
  Json shape = Json::array();
  for (const auto &size : tensor.shape().dim()) {
    if (size.has_dim_value() && size.dim_value() >= 0)
      shape.push_back(size.dim_value());
    else
      shape.push_back(size.dim_param().empty() ? Json() : Json(printable(size.dim_param())));
  }
  std::string element = StringRef(TensorProto::DataType_Name(tensor.elem_type())).lower();
  return {{"name", printable(value.name())}, {"type", "tensor(" + element + ")"}, {"shape", shape}};
}

Expected<Json> describeSignature(llvm::MemoryBuffer &file) {
  ModelProto model;
  if (Error error = parseModel(file, model))
    return error;
  llvm::StringSet<> stored;
  for (const TensorProto &tensor : model.graph().initializer())
    stored.insert(tensor.name());
  Json signature{{"inputs", Json::array()}, {"outputs", Json::array()}};
  for (const ValueInfoProto &input : model.graph().input())
    if (!stored.contains(input.name()))
      signature["inputs"].push_back(describeValue(input));
  for (const ValueInfoProto &output : model.graph().output())
    signature["outputs"].push_back(describeValue(output));
  return signature;
}

} // namespace ingot::onnx
