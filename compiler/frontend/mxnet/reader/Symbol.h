// MXNet's symbol JSON, of every era, as plain data.

#ifndef INGOT_COMPILER_FRONTEND_MXNET_READER_SYMBOL_H
#define INGOT_COMPILER_FRONTEND_MXNET_READER_SYMBOL_H

#include "compiler/io/Json.h"

#include <map>

namespace ingot::mxnet {

struct Entry {
  size_t node;
  size_t output;
};

struct SymbolNode {
  std::string op, name;
  std::vector<Entry> inputs;
  /// `param`, `attr` and `attrs` together.
  std::map<std::string, std::string, std::less<>> attributes;

  bool isVariable() const { return op == "null"; }
  /// Gluon marks every parameter with these, and no input.
  bool looksLearnt() const {
    return attributes.contains("__init__") || attributes.contains("__lr_mult__");
  }
};

/// Every entry names an earlier node.
struct Symbol {
  std::vector<SymbolNode> nodes;
  std::vector<Entry> heads;
  /// major * 10000 + minor * 100 + patch.
  int64_t version = 800;
  /// Whether sizes follow NumPy: 0 is a size, -1 is unknown, and scalars have no axes.
  bool numpyShapes = false;

  /// The attributes that decide what `node` means.
  mlir::DictionaryAttr settingsOf(const SymbolNode &node, MLIRContext *context) const;
};

/// The attribute that holds a node's subgraph, as JSON.
inline std::string subgraphKey(size_t number) { return "subgraph." + std::to_string(number); }

Expected<Symbol> readSymbol(const Json &graph);
Expected<Symbol> parseSymbol(StringRef text);

} // namespace ingot::mxnet

#endif
