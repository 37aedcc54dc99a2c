#include "compiler/frontend/mxnet/reader/Importer.h"
#include "compiler/frontend/mxnet/reader/Settings.h"

#include "mlir/IR/TypeUtilities.h"

namespace ingot::mxnet {

void renameGluonWeights(const Symbol &symbol, NamedTensors &weights) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  llvm::MapVector<StringRef, StringRef> variableOf;
  for (const SymbolNode &node : symbol.nodes) {
    if (!node.isVariable() || !node.looksLearnt())
      continue;
    Shape shape = Settings(symbol.settingsOf(node, &context)).partialShape("__shape__");
    auto fits = [&](const auto &weight) {
      StringRef suffix = StringRef(weight.first).rsplit('.').second;
      return !suffix.empty() && StringRef(node.name).ends_with(suffix) &&
             (shape.empty() ||
              succeeded(mlir::verifyCompatibleShape(shape, weight.second.shape())));
    };
    if (weights.contains(node.name) || llvm::count_if(weights, fits) != 1 ||
        !variableOf.try_emplace(llvm::find_if(weights, fits)->first, node.name).second)
      return;
  }
  if (variableOf.size() != weights.size())
    return;
  NamedTensors renamed;
  for (const auto &[name, tensor] : weights)
    renamed[variableOf[name].str()] = tensor;
  weights = std::move(renamed);
}

} // namespace ingot::mxnet
