// Graph files in, `ingot` modules out.

#ifndef INGOT_COMPILER_FRONTEND_IMPORT_H
#define INGOT_COMPILER_FRONTEND_IMPORT_H

#include "ops/Tensor.h"

#include "mlir/IR/OwningOpRef.h"

namespace ingot {

struct Variable;

struct ImportOptions {
  /// By variable name. A variable with a shape here is an input, even if it has a stored value.
  std::map<std::string, Shape> shapes;
  std::map<std::string, DType> dtypes;
  /// The sizes of named dimensions.
  std::map<std::string, int64_t> dimensions;
  /// If not empty, these nodes' values are the outputs in place of the graph's own.
  std::vector<std::string> outputs;
  /// Sample inputs: they give shapes and types as above, and may have other names too.
  const NamedTensors *samples = nullptr;
  /// By variable name. If null, every variable is an input.
  const NamedTensors *weights = nullptr;
  bool training = false;
  /// Keeps what only the gradients of loss heads read.
  bool keepsLabels = false;
  /// Keeps these variables even if no head depends on them.
  std::vector<std::string> differentiated;
  /// The groups that have a device. A format without groups takes them as prefixes of node names.
  std::vector<std::string> groups;
  /// Told of each variable that the file gives no value itself.
  std::function<void(const Variable &)> onVariable;
  /// Told of each weight whose value decides a shape or a setting.
  std::function<void(StringRef name)> onValueRead;
};

/// The most nodes and variables that a graph may have.
constexpr size_t maxNodes = 1'000'000;

/// Reads a graph of any format into a function @main. Errors go to the context's
/// diagnostics.
mlir::OwningOpRef<ModuleOp> readGraph(MLIRContext *context, StringRef text,
                                      const ImportOptions &options);

/// Reads weights from any array file or ONNX model, and drops MXNet's `arg:` and `aux:` from their
/// names. An ONNX model also has `literals`.
Expected<NamedTensors> readWeights(StringRef path, NamedTensors *literals = nullptr);

/// Renames `weights` after the variables of `graph`, if they are named by another scheme and it is
/// certain which is which. They keep their order.
void adoptVariableNames(StringRef graph, NamedTensors &weights);

/// Lets `ingot-infer` expand the ops of every frontend.
void registerFrontends(mlir::DialectRegistry &registry);

} // namespace ingot

#endif
