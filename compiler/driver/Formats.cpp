#include "compiler/driver/Formats.h"

#include "compiler/frontend/json/Format.h"
#include "compiler/frontend/json/Operators.h"
#include "compiler/frontend/mxnet/reader/Importer.h"
#include "compiler/frontend/mxnet/reader/Operator.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Files.h"

namespace ingot {

static Expected<Json> parseGraphFile(StringRef text) {
  if (isLfsPointer(text))
    return makeError("this is a Git LFS pointer, not the graph; fetch it with `git lfs pull`");
  if (isArrayFile(text))
    return makeError("this file holds arrays, not a graph; weights go after --params");
  return parseJson(text);
}

static Expected<mlir::OwningOpRef<ModuleOp>> readAnyFormat(MLIRContext *context, StringRef text,
                                                           const ImportOptions &options) {
  if (onnx::isModel(text))
    return onnx::importModel(context, text, options);
  Expected<Json> file = parseGraphFile(text);
  if (!file)
    return file.takeError();
  if (file->contains(json::versionKey))
    return json::readGraph(context, *file, options);
  if (!file->contains("heads") && (file->contains("outputs") || !file->contains("nodes")))
    return makeError("this is neither an MXNet symbol, which has 'nodes' and 'heads', nor Ingot "
                     "JSON, which has \"{0}\": {1}",
                     json::versionKey, json::version);
  Expected<mxnet::Symbol> symbol = mxnet::readSymbol(*file);
  if (!symbol)
    return symbol.takeError();
  return mxnet::importSymbol(context, std::move(*symbol), options);
}

mlir::OwningOpRef<ModuleOp> readGraph(MLIRContext *context, StringRef text,
                                      const ImportOptions &options) {
  context->loadDialect<IngotDialect>();
  Expected<mlir::OwningOpRef<ModuleOp>> module = readAnyFormat(context, text, options);
  if (module)
    return std::move(*module);
  mlir::emitError(mlir::UnknownLoc::get(context), llvm::toString(module.takeError()));
  return nullptr;
}

static Expected<NamedTensors> readInitializers(StringRef path, NamedTensors *literals) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  NamedTensors weights;
  Expected<onnx::LightModel> model = onnx::separateWeights((*file)->getBuffer(), path, weights);
  if (!model)
    return makeError("{0}: {1}", path, llvm::toString(model.takeError()));
  if (literals)
    *literals = std::move(model->literals);
  return weights;
}

Expected<NamedTensors> readWeights(StringRef path, NamedTensors *literals) {
  if (path.ends_with_insensitive(".onnx"))
    return readInitializers(path, literals);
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

void adoptVariableNames(StringRef graph, NamedTensors &weights) {
  if (weights.empty() || !StringRef(weights.front().first).contains('.'))
    return;
  if (std::optional<mxnet::Symbol> symbol = llvm::expectedToOptional(mxnet::parseSymbol(graph)))
    mxnet::renameGluonWeights(*symbol, weights);
}

void registerFrontends(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *, IngotDialect *dialect) {
    dialect->frontends[mxnet::frontendName] = &mxnet::OperatorTable::get();
    dialect->frontends[json::frontendName] = &json::getFrontend();
  });
}

} // namespace ingot
