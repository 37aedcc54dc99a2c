#include "compiler/frontend/Import.h"

#include "compiler/frontend/arrays/ArrayFile.h"
#include "compiler/frontend/mxnet/Operator.h"

namespace ingot {

Expected<NamedTensors> readWeights(StringRef path) {
  Expected<NamedTensors> arrays = readArrayFile(path);
  if (!arrays)
    return arrays;
  NamedTensors weights;
  for (const auto &[stored, tensor] : *arrays) {
    StringRef name = stored;
    if (!name.consume_front("arg:"))
      name.consume_front("aux:");
    if (Error error = addArray(weights, name, tensor))
      return makeError("{0}: {1}", path, llvm::toString(std::move(error)));
  }
  return weights;
}

void registerFrontends(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *, IngotDialect *dialect) {
    dialect->frontends[mxnet::frontendName] = &mxnet::OperatorTable::get();
  });
}

} // namespace ingot
