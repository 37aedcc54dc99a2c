// Graph files in, `ingot` modules out.

#ifndef INGOT_COMPILER_FRONTEND_IMPORT_H
#define INGOT_COMPILER_FRONTEND_IMPORT_H

#include "ops/Tensor.h"

#include "mlir/IR/OwningOpRef.h"

namespace ingot {

struct ImportOptions {
  /// By variable name. A variable with a shape here is an input, even if it has a stored value.
  std::map<std::string, Shape> shapes;
  std::map<std::string, DType> dtypes;
  /// Sample inputs: they give shapes and types as above, and may have other names too.
  const NamedTensors *samples = nullptr;
  /// By variable name. If null, every variable is an input.
  const NamedTensors *weights = nullptr;
  bool training = false;
  /// Keeps the labels of loss heads, and these variables even if no head depends on them.
  std::vector<std::string> differentiated;
};

/// Reads a graph into a function @main of foreign ops. Errors go to the context's diagnostics.
mlir::OwningOpRef<ModuleOp> importMxnetGraph(MLIRContext *context, StringRef text,
                                             const ImportOptions &options);

/// Reads weights from any array file, and drops MXNet's `arg:` and `aux:` from their names.
Expected<NamedTensors> readWeights(StringRef path);

/// Lets `ingot-infer` expand the ops of every frontend.
void registerFrontends(mlir::DialectRegistry &registry);

} // namespace ingot

#endif
