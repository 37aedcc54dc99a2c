#include "compiler/frontend/mxnet/reader/Symbol.h"

#include "compiler/frontend/common/Import.h"
#include "compiler/frontend/mxnet/reader/Settings.h"

namespace ingot::mxnet {
namespace {

/// MXNet writes only strings, but other tools write numbers, booleans and lists of them.
std::optional<std::string> attributeText(const Json &value) {
  if (value.is_string())
    return value.get<std::string>();
  if (value.is_null())
    return "None";
  auto isFlat = [](const Json &item) { return item.is_number() || item.is_null(); };
  if (value.is_primitive() || (value.is_array() && llvm::all_of(value, isFlat)))
    return value.dump();
  return std::nullopt;
}

/// Reads entries that may name the first `limit` of `nodes`.
Error parseEntries(const Json &list, const Json &nodes, size_t limit, std::vector<Entry> &entries) {
  for (const Json &entry : list) {
    bool isPair = entry.is_array() && entry.size() >= 2;
    int64_t node = isPair ? asInteger(entry[0]).value_or(-1) : -1;
    int64_t output = isPair ? asInteger(entry[1]).value_or(-1) : -1;
    if (node < 0 || output < 0)
      return makeError("entry {0} is not of the form [node, output]", entries.size());
    if (node >= std::ssize(nodes))
      return makeError("entry {0} names node {1}, but the graph has {2} nodes", entries.size(),
                       node, nodes.size());
    if (static_cast<size_t>(node) >= limit)
      return makeError("entry {0} names node {1} ('{2}'), which does not come earlier: the graph "
                       "has a cycle or is out of order",
                       entries.size(), node,
                       attributeText(member(nodes[node], "name")).value_or(""));
    entries.push_back({static_cast<size_t>(node), static_cast<size_t>(output)});
  }
  return Error::success();
}

Expected<SymbolNode> parseNode(const Json &nodes, size_t id) {
  const Json &json = nodes[id], &op = member(json, "op"), &name = member(json, "name");
  if (!op.is_string() || !name.is_string())
    return makeError("node {0} needs an 'op' and a 'name', both strings", id);
  SymbolNode node{op.get<std::string>(), name.get<std::string>()};
  if (node.name.find('\0') != std::string::npos)
    return makeError("node {0} has a NUL character in its name", id);

  const Json &inputs = member(json, "inputs");
  if (!inputs.is_array() && !(inputs.is_null() && node.isVariable()))
    return makeError("node '{0}': it needs a list of 'inputs'", node.name);
  if (Error error = parseEntries(inputs, nodes, id, node.inputs))
    return makeError("node '{0}': input {1}", node.name, llvm::toString(std::move(error)));
  if (node.isVariable() && !node.inputs.empty())
    return makeError("node '{0}': a variable cannot have inputs", node.name);

  for (const char *era : {"attr", "param", "attrs"}) {
    const Json &attributes = member(json, era);
    if (!attributes.is_object() && !attributes.empty())
      return makeError("node '{0}': '{1}' must be an object", node.name, era);
    for (const auto &item : attributes.items()) {
      std::optional<std::string> text = attributeText(item.value());
      if (!text)
        return makeError("node '{0}': attribute {1} must be a string", node.name, item.key());
      if (!item.key().empty())
        node.attributes[item.key()] = *text;
    }
  }
  if (const Json &subgraphs = member(json, "subgraphs"); subgraphs.is_array())
    for (size_t i = 0; i < subgraphs.size(); ++i)
      node.attributes[subgraphKey(i)] = subgraphs[i].dump();
  return node;
}

/// Graph attributes are `[type, value]` pairs.
std::optional<int64_t> graphAttribute(const Json &graph, const char *key) {
  const Json &pair = member(member(graph, "attrs"), key);
  return asInteger(pair.is_array() && pair.size() == 2 ? pair[1] : pair);
}

} // namespace

mlir::DictionaryAttr Symbol::settingsOf(const SymbolNode &node, MLIRContext *context) const {
  mlir::NamedAttrList settings;
  for (const auto &[key, value] : node.attributes)
    if (node.isVariable() ? key == "__shape__" || key == "__dtype__" : !key.starts_with("__"))
      settings.append(key, mlir::StringAttr::get(context, value));
  // Some exports of NumPy mode do not say so.
  if (numpyShapes || node.op.starts_with("_np"))
    settings.append(numpyShapesKey, mlir::StringAttr::get(context, "1"));
  return settings.getDictionary(context);
}

Expected<Symbol> parseSymbol(StringRef text) {
  Expected<Json> graph = parseJson(text);
  if (!graph)
    return graph.takeError();
  return readSymbol(*graph);
}

Expected<Symbol> readSymbol(const Json &graph) {
  const Json &nodes = member(graph, "nodes"), &heads = member(graph, "heads");
  if (!nodes.is_array())
    return makeError("this is not an MXNet symbol: it has no list of 'nodes'");
  if (!heads.is_array() || heads.empty())
    return makeError("the graph has no outputs: 'heads' is missing or empty");
  if (nodes.size() > maxNodes)
    return makeError("the graph has over {0} nodes", maxNodes);

  Symbol symbol;
  symbol.version = graphAttribute(graph, "mxnet_version").value_or(symbol.version);
  symbol.numpyShapes = graphAttribute(graph, "is_np_shape").value_or(0) != 0;
  for (size_t id = 0; id < nodes.size(); ++id) {
    Expected<SymbolNode> node = parseNode(nodes, id);
    if (!node)
      return node.takeError();
    symbol.nodes.push_back(std::move(*node));
  }
  if (Error error = parseEntries(heads, nodes, nodes.size(), symbol.heads))
    return makeError("heads: {0}", llvm::toString(std::move(error)));
  return symbol;
}

} // namespace ingot::mxnet
