// Takes the tensors out of a model. One that has gone is marked as external, under the name of its
// weight, which is in `doc_string`.

#include "compiler/frontend/onnx/reader/Digest.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/frontend/onnx/reader/NarrowTypes.h"
#include "compiler/frontend/onnx/reader/Protos.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::onnx {
namespace {

/// Literals of up to this many integers cover shapes, axes and pads.
constexpr int64_t longestList = 2 * maxRank;

bool isUniform(const Tensor &tensor) {
  StringRef bytes(tensor.data(), tensor.byteSize());
  size_t step = std::min<size_t>(byteSizeOf(tensor.dtype()), bytes.size());
  return bytes.drop_front(step) == bytes.drop_back(step);
}

/// A list of floats is also `value_floats`, and one of integers `value_ints`.
void spellAsTensor(AttributeProto &attribute) {
  TensorProto tensor;
  if (attribute.name() == "value_floats") {
    tensor.set_data_type(TensorProto::FLOAT);
    *tensor.mutable_float_data() = attribute.floats();
    tensor.add_dims(attribute.floats_size());
  } else {
    tensor.set_data_type(TensorProto::INT64);
    *tensor.mutable_int64_data() = attribute.ints();
    tensor.add_dims(attribute.ints_size());
  }
  attribute.Clear();
  attribute.set_name("value");
  attribute.set_type(AttributeProto::TENSOR);
  *attribute.mutable_t() = std::move(tensor);
}

class Separator {
public:
  Separator(StringRef path, NamedTensors &weights, ArrayRef<std::string> trained)
      : path(path), weights(weights), trained(trained) {}

  Error visit(ModelProto &model) {
    GraphProto &graph = *model.mutable_graph();
    for (const ValueInfoProto &input : graph.input())
      inputs.insert(input.name());
    if (Error error = visit(graph, /*isMain=*/true))
      return error;
    for (FunctionProto &function : *model.mutable_functions()) {
      if (Error error = visit(*function.mutable_attribute_proto(), function.name()))
        return error;
      if (Error error = visit(*function.mutable_node()))
        return error;
    }
    return Error::success();
  }

  LightModel result;

private:
  enum class Kind : uint8_t { MainInitializer, Initializer, Constant };

  Error visit(GraphProto &graph, bool isMain) {
    for (const ::onnx::SparseTensorProto &sparse : graph.sparse_initializer())
      if (Error error = spellDensely(sparse, *graph.add_initializer()))
        return error;
    graph.clear_sparse_initializer();
    for (TensorProto &tensor : *graph.mutable_initializer())
      if (Error error =
              visit(tensor, tensor.name(), isMain ? Kind::MainInitializer : Kind::Initializer))
        return error;
    return visit(*graph.mutable_node());
  }

  Error visit(Repeated<NodeProto> &nodes) {
    for (NodeProto &node : nodes) {
      for (AttributeProto &attribute : *node.mutable_attribute())
        if (node.op_type() == "Constant" && attribute.ref_attr_name().empty() &&
            (attribute.name() == "value_floats" || attribute.name() == "value_ints"))
          spellAsTensor(attribute);
      if (Error error = visit(*node.mutable_attribute(),
                              node.output().empty() ? node.name() : node.output(0)))
        return error;
    }
    return Error::success();
  }

  Error visit(Repeated<AttributeProto> &attributes, StringRef owner) {
    for (AttributeProto &attribute : attributes) {
      if (attribute.name() == "sparse_value" && attribute.has_sparse_tensor()) {
        if (Error error = spellDensely(attribute.sparse_tensor(), *attribute.mutable_t()))
          return error;
        attribute.clear_sparse_tensor();
        attribute.set_name("value");
        attribute.set_type(AttributeProto::TENSOR);
      }
      if (Error error = attribute.has_t() ? visit(*attribute.mutable_t(), owner, Kind::Constant)
                                          : Error::success())
        return error;
      if (Error error = attribute.has_g() ? visit(*attribute.mutable_g(), /*isMain=*/false)
                                          : Error::success())
        return error;
    }
    return Error::success();
  }

  Expected<Tensor> read(const TensorProto &tensor) {
    return isExternal(tensor) ? readExternalTensor(tensor, path, result.dataFiles)
                              : readTensor(tensor);
  }

  Error spellDensely(const ::onnx::SparseTensorProto &sparse, TensorProto &tensor) {
    tensor.set_name(sparse.values().name());
    tensor.set_data_type(sparse.values().data_type());
    *tensor.mutable_dims() = sparse.dims();
    if (!llvm::expectedToOptional(toHeldType(tensor.data_type())))
      return Error::success();
    Tensor values, indices, dense;
    Error error = read(sparse.values()).moveInto(values);
    error = error ? std::move(error) : read(sparse.indices()).moveInto(indices);
    error = error ? std::move(error)
                  : densify(values, indices, llvm::to_vector(sparse.dims())).moveInto(dense);
    if (error)
      return makeError("tensor '{0}': {1}", printable(tensor.name()),
                       llvm::toString(std::move(error)));
    writeElements(dense, tensor);
    return Error::success();
  }

  static bool isLiteral(const Tensor &value, Kind kind) {
    if (kind == Kind::Constant)
      return value.size() <= longestList || isUniform(value);
    return isFloat(value.dtype()) ? value.shape().empty() : value.size() <= longestList;
  }

  Error visit(TensorProto &tensor, StringRef stem, Kind kind) {
    // An unsupported type matters only if the tensor is read.
    if (!llvm::expectedToOptional(toHeldType(tensor.data_type())))
      return Error::success();
    std::string name = printable(stem);
    Expected<Tensor> value = read(tensor);
    if (!value)
      return makeError("tensor '{0}': {1}", name, llvm::toString(value.takeError()));

    bool isMain = kind == Kind::MainInitializer;
    if (isMain && taken.contains(name))
      return makeError("two initializers are named '{0}'", name);
    bool stays = isLiteral(*value, kind) &&
                 !(isMain && (weights.contains(name) || llvm::is_contained(trained, name)));
    TensorProto light;
    light.set_name(tensor.name());
    light.set_data_type(tensor.data_type());
    *light.mutable_dims() = tensor.dims();
    if (stays) {
      writeElements(*value, light);
      // Subgraphs and functions may repeat a name.
      bool isRepeat = taken.contains(name) || result.literals.contains(name);
      result.literals[isRepeat ? name + "#" + std::to_string(++repeats[name]) : name] = *value;
    }
    if (!stays || isMain) {
      while (!isMain && (taken.contains(name) || inputs.contains(name)))
        name = printable(stem) + "." + std::to_string(++renamed);
      taken.insert(name);
      if (isMain && !stays)
        result.initializers.insert(name);
      const Tensor &kept = weights.try_emplace(name, *value).first->second;
      if (kept.shape() != value->shape())
        return makeError("'{0}' has shape {1} in --params, but the model needs {2}", name,
                         formatShape(kept.shape()), formatShape(value->shape()));
      bool isReplaced = kept.data() != value->data();
      const NarrowType *narrow = findNarrowType(tensor.data_type());
      if (Error error = isReplaced && narrow ? narrow->check(kept) : Error::success())
        return makeError("'{0}' in --params: {1}", name, llvm::toString(std::move(error)));
      light.set_data_location(stays ? TensorProto::DEFAULT : TensorProto::EXTERNAL);
      light.set_doc_string(name);
    }
    tensor.Swap(&light);
    return Error::success();
  }

  StringRef path;
  NamedTensors &weights;
  ArrayRef<std::string> trained;
  llvm::StringSet<> inputs, taken;
  llvm::StringMap<size_t> repeats;
  size_t renamed = 0;
};

} // namespace

Expected<LightModel> separateWeights(std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
                                     NamedTensors &weights, ArrayRef<std::string> trained) {
  ModelProto model;
  if (Error error = parseModel(*file, model))
    return error;
  file.reset();
  Separator separator(path, weights, trained);
  if (Error error = separator.visit(model))
    return error;
  // Present even if it was 0, so that the result is still known for a model.
  model.set_ir_version(model.ir_version());
  separator.result.bytes = model.SerializeAsString();
  separator.result.digest = digestGraph(model);
  return std::move(separator.result);
}

std::set<std::string> listDeclaredNames(StringRef bytes) {
  ModelProto model;
  llvm::consumeError(parseModel(bytes, model));
  std::set<std::string> names;
  for (const ValueInfoProto &input : model.graph().input())
    names.insert(printable(input.name()));
  for (const TensorProto &tensor : model.graph().initializer())
    names.insert(printable(tensor.name()));
  return names;
}

} // namespace ingot::onnx
