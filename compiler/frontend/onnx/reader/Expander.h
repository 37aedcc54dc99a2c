// Walks an ONNX graph, and writes out its nodes, subgraphs and functions as `ingot` ops.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_EXPANDER_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_EXPANDER_H

#include "compiler/frontend/eager/EagerGraph.h"
#include "compiler/frontend/onnx/reader/Node.h"
#include "compiler/frontend/onnx/reader/Schemas.h"

namespace ingot::onnx {

/// The names that one graph, or one call of a function, defines.
struct Scope {
  void addInitializers(const GraphProto &graph);

  /// The graph around this one.
  Scope *outer = nullptr;
  Opsets opsets;
  /// Put before the names of nodes.
  std::string prefix;
  /// Set in the body of a standard operator, whose nodes mean nothing to users.
  mlir::LocationAttr location;
  llvm::StringMap<Datum> data;
  /// Each joins `data` when it is first read.
  llvm::StringMap<const TensorProto *> initializers;
};

/// Every function here reports its own failure.
class Expander : public EagerGraph {
public:
  Expander(const ModelProto &model, GraphBuilder &graph, const ImportOptions &options);

  /// Builds the values named `outputs`, from those of `nodes` that they need.
  FailureOr<Results> expand(const Repeated<NodeProto> &nodes, ArrayRef<StringRef> outputs,
                            Scope &scope);
  /// Nothing after a failure, which `caller` then knows of.
  Results expandSubgraph(Node &caller, const GraphProto &body, ArrayRef<Datum> arguments,
                         Scope &outer);

  /// A literal, or the weight that `separateWeights` made of it.
  Datum buildTensor(ExprBuilder &b, const TensorProto &tensor, bool isTrainable);
  Location locationOf(const NodeProto &node, const Scope &scope);

  /// The ops of control flow that were built on trial. They stay until the end, since `constants`
  /// may know them.
  DenseSet<Operation *> abandoned;
  /// Whether the import has failed for an operator that Ingot lacks.
  bool hasUnsupported = false;

private:
  const FunctionProto *findFunction(const NodeProto &node) const;
  FailureOr<Datum> lookUp(StringRef name, Scope &scope, ExprBuilder &b);
  LogicalResult reportUnsupported(ArrayRef<const NodeProto *> nodes, const Scope &scope);
  LogicalResult expandNode(const NodeProto &proto, Scope &scope);
  Results expandDefined(Node &node, const NodeProto &proto, StringRef definition);
  Results expandOperator(Node &node, const NodeProto &proto, const Scope &scope);
  Results callFunction(Node &caller, const NodeProto &proto, const FunctionProto &function,
                       Scope &inner);

  /// By domain, name and overload.
  std::map<std::tuple<StringRef, StringRef, StringRef>, const FunctionProto *> functions;
  size_t depth = 0, expanded = 0;
};

} // namespace ingot::onnx

#endif
