#include "compiler/frontend/onnx/reader/Digest.h"

#include "compiler/frontend/onnx/reader/Schemas.h"

#include "llvm/Support/xxhash.h"

namespace ingot::onnx {
namespace {

/// Names each value by a hash of how it is computed.
class Digester {
public:
  uint64_t digest(const GraphProto &graph) { return digest(graph.node(), namesOf(graph.output())); }

  uint64_t digest(const FunctionProto &function) {
    std::string text = function.domain() + "." + function.name() + "." + function.overload();
    text += llvm::join(function.input(), ",") + describe(function.attribute_proto());
    return llvm::xxh3_64bits(text) +
           digest(function.node(), llvm::to_vector_of<std::string>(function.output()));
  }

private:
  static SmallVector<std::string> namesOf(const Repeated<ValueInfoProto> &values) {
    return llvm::map_to_vector(values, [](const ValueInfoProto &value) { return value.name(); });
  }

  uint64_t digest(const Repeated<NodeProto> &nodes, ArrayRef<std::string> outputs) {
    for (const NodeProto &node : nodes) {
      // A constant goes by its name, as an initializer does.
      if (node.op_type() == "Constant" &&
          llvm::any_of(node.attribute(), std::mem_fn(&AttributeProto::has_t)))
        continue;
      std::string text =
          (domainOf(node.domain()) + "." + node.op_type() + "." + node.overload()).str();
      text += describe(node.attribute()) + describe(llvm::to_vector_of<std::string>(node.input()));
      for (auto [i, name] : llvm::enumerate(node.output()))
        if (!name.empty())
          values[name] = llvm::xxh3_64bits(text) + i;
    }
    return llvm::xxh3_64bits(describe(outputs));
  }

  std::string describe(ArrayRef<std::string> names) {
    std::string text;
    for (const std::string &name : names)
      text += std::to_string(values.contains(name) ? values[name] : llvm::xxh3_64bits(name)) + ",";
    return text;
  }

  std::string describe(const Repeated<AttributeProto> &attributes) {
    uint64_t total = 0;
    for (AttributeProto attribute : attributes) {
      if (attribute.has_g())
        attribute.set_s(llvm::join(namesOf(attribute.g().input()), ",") +
                        std::to_string(digest(attribute.g())));
      attribute.clear_g();
      attribute.clear_t();
      attribute.clear_doc_string();
      total += llvm::xxh3_64bits(attribute.SerializeAsString());
    }
    return std::to_string(total) + ";";
  }

  llvm::StringMap<uint64_t> values;
};

} // namespace

std::string digestGraph(const ModelProto &model) {
  Opsets opsets;
  addOpsets(model.opset_import(), opsets);
  uint64_t total = Digester().digest(model.graph()) + opsets.lookup("");
  for (const FunctionProto &function : model.functions())
    total += Digester().digest(function);
  return llvm::utohexstr(total);
}

} // namespace ingot::onnx
