// Walks a program's graph, and writes out its nodes as `ingot` ops.

#ifndef INGOT_COMPILER_FRONTEND_TORCH_READER_EXPANDER_H
#define INGOT_COMPILER_FRONTEND_TORCH_READER_EXPANDER_H

#include "compiler/frontend/eager/EagerGraph.h"
#include "compiler/frontend/torch/reader/Operators.h"
#include "compiler/frontend/torch/reader/Symbols.h"

namespace ingot::torch {

/// The names of one graph. It sees none of the graph around it.
struct Scope {
  const Json &graph;
  /// Put before the names of nodes.
  std::string prefix;
  llvm::StringMap<Datum> data;
  /// The names that a result depends on.
  llvm::StringSet<> needed;
  /// Each is an `ingot.expect` that nothing reads yet.
  SmallVector<Value> checks;
};

/// The names in a list of arguments, with lists laid flat. One that is no name is empty.
SmallVector<std::string, 1> listNames(const Json &arguments);

/// Every function here reports its own failure.
class Expander : public EagerGraph {
public:
  Expander(GraphBuilder &builder, const ImportOptions &options, const Symbols &symbols)
      : EagerGraph(builder, options), symbols(symbols) {}

  /// Fails, with one error for all, if `outputs` need operators that Ingot lacks.
  LogicalResult reportUnsupported(const Json &graph, ArrayRef<std::string> outputs);
  /// Adds `outputs` to the scope, which has the graph's inputs.
  LogicalResult expand(Scope &scope, ArrayRef<std::string> outputs);
  /// The value of one of a graph's outputs. The first takes the scope's checks with it.
  Datum readOutput(Scope &scope, const Json &argument, ExprBuilder &b);
  /// Nothing after a failure, which `caller` then knows of.
  Results expandBody(Node &caller, const Json &body, ArrayRef<Expr> arguments);

  const Symbols &symbols;

private:
  const std::string *findDefinition(StringRef name) const;
  SmallVector<const Json *> findLiveNodes(const Json &graph, llvm::StringSet<> &needed) const;
  void collectUnsupported(const Json &graph, ArrayRef<std::string> outputs,
                          UnsupportedOperators &unsupported) const;
  SmallVector<Datum> expandSubgraph(Node &caller, const Json &body, ArrayRef<Datum> arguments);
  LogicalResult expandNode(const Json &json, Scope &scope);
  SmallVector<Datum> expandWrapped(Node &n, const Json &json);
  Results expandDefined(Node &n, const Json &json, StringRef definition);
  SmallVector<Datum> expandOperator(Node &n, const Json &json, Scope &scope);
  Datum adopt(Node &n, const Scope &scope, size_t number, Expr result);

  /// Inside `torch.no_grad()`.
  bool stopsGradients = false;
  size_t expanded = 0;
};

} // namespace ingot::torch

#endif
