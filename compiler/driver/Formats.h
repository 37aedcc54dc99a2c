// Tells the formats of graphs and weights apart, and hands each file to its frontend.

#ifndef INGOT_COMPILER_DRIVER_FORMATS_H
#define INGOT_COMPILER_DRIVER_FORMATS_H

#include "compiler/artifact/GivenWeights.h"
#include "compiler/frontend/common/Import.h"

namespace ingot {

/// Reads a graph of any format into a function @main. Errors go to the context's
/// diagnostics.
mlir::OwningOpRef<ModuleOp> readGraph(MLIRContext *context, StringRef text,
                                      const ImportOptions &options);

/// Reads weights from any array file, ONNX model or .pt2 file, and drops MXNet's `arg:` and `aux:`
/// from their names.
Expected<GivenWeights> readWeights(StringRef path);

/// Whether the graph's file had the values of its weights, and the types of its inputs.
bool bringsWeights(StringRef graph);

/// Those of all the inputs and weights in a graph's file, whether its outputs need them or not.
std::set<std::string> listDeclaredNames(StringRef graph);

/// Renames `weights` after the variables of `graph`, if they are named by another scheme and it is
/// certain which is which. They keep their order.
void adoptVariableNames(StringRef graph, NamedTensors &weights);

/// Lets `ingot-infer` expand the ops of every frontend.
void registerFrontends(mlir::DialectRegistry &registry);

} // namespace ingot

#endif
