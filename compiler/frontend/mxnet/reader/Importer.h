#ifndef INGOT_COMPILER_FRONTEND_MXNET_READER_IMPORTER_H
#define INGOT_COMPILER_FRONTEND_MXNET_READER_IMPORTER_H

#include "compiler/frontend/common/Import.h"
#include "compiler/frontend/mxnet/reader/Symbol.h"

namespace ingot::mxnet {

/// Null after a diagnostic.
mlir::OwningOpRef<ModuleOp> importSymbol(MLIRContext *context, Symbol symbol,
                                         const ImportOptions &options);

/// Gluon's `save_parameters` names a weight by its place in the network, as `features.0.weight`.
/// Gives such weights their variables' names, if each variable's suffix and shape fit exactly one.
void renameGluonWeights(const Symbol &symbol, NamedTensors &weights);

} // namespace ingot::mxnet

#endif
