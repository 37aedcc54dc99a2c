#include "compiler/driver/Formats.h"

#include "compiler/frontend/json/Definition.h"
#include "compiler/frontend/json/Format.h"
#include "compiler/frontend/json/Operators.h"
#include "compiler/frontend/mxnet/reader/Importer.h"
#include "compiler/frontend/mxnet/reader/Operator.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/frontend/torch/reader/Program.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Files.h"

namespace ingot {

static Expected<Json> parseGraphFile(StringRef text) {
  if (isLfsPointer(text))
    return makeError("this is a Git LFS pointer, not the graph; fetch it with `git lfs pull`");
  if (text.starts_with("PK") && text.take_front(256).contains("/data.pkl"))
    return makeError("this is a file of torch.save or TorchScript, which only PyTorch can read; "
                     "export the model with torch.export");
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
  if (torch::isProgram(*file))
    return torch::importProgram(context, *file, options);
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

static Error readInitializers(GivenWeights &given) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(given.path);
  if (!file)
    return file.takeError();
  Expected<onnx::LightModel> model =
      onnx::separateWeights(std::move(*file), given.path, given.weights);
  if (!model)
    return makeError("{0}: {1}", given.path, llvm::toString(model.takeError()));
  given.literals = std::move(model->literals);
  given.graphDigest = model->digest;
  return Error::success();
}

static Error readArrays(GivenWeights &given) {
  if (auto file = llvm::expectedToOptional(readFile(given.path));
      file && torch::isArchive((*file)->getBuffer())) {
    Error error = torch::separateWeights((*file)->getBuffer(), given.weights).takeError();
    return error ? makeError("{0}: {1}", given.path, llvm::toString(std::move(error)))
                 : Error::success();
  }
  auto plainName = [](StringRef name) {
    return name.starts_with("arg:") || name.starts_with("aux:") ? name.drop_front(4) : name;
  };
  SkippedArrays skipped;
  Expected<NamedTensors> arrays = readArrayFile(given.path, skipped);
  if (!arrays)
    return arrays.takeError();
  for (const auto &[name, problem] : skipped)
    given.skipped[plainName(name).str()] = problem;
  for (const auto &[name, tensor] : *arrays)
    if (Error error = addArray(given.weights, plainName(name), tensor))
      return makeError("{0}: {1}", given.path, llvm::toString(std::move(error)));
  return Error::success();
}

Expected<GivenWeights> readWeights(StringRef path) {
  GivenWeights given{path.str()};
  if (Error error =
          path.ends_with_insensitive(".onnx") ? readInitializers(given) : readArrays(given))
    return error;
  for (const std::string &name : llvm::make_first_range(given.weights))
    given.names.insert(name);
  return given;
}

bool bringsWeights(StringRef graph) {
  return onnx::isModel(graph) ||
         torch::isProgram(llvm::expectedToOptional(parseJson(graph)).value_or(Json()));
}

std::set<std::string> listDeclaredNames(StringRef graph) {
  if (onnx::isModel(graph))
    return onnx::listDeclaredNames(graph);
  std::set<std::string> names;
  Json file = llvm::expectedToOptional(parseJson(graph)).value_or(Json());
  if (torch::isProgram(file))
    return torch::listDeclaredNames(file);
  for (const char *list : {"inputs", "weights"})
    for (const Json &item : member(file, list))
      if (const Json &name = member(item, "name"); name.is_string())
        names.insert(name.get<std::string>());
  if (std::optional<mxnet::Symbol> symbol = llvm::expectedToOptional(mxnet::readSymbol(file)))
    for (const auto &node : symbol->nodes)
      if (node.isVariable())
        names.insert(node.name);
  return names;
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
    dialect->frontends[json::definedFrontendName] = &json::getDefinedFrontend();
    dialect->frontends[json::frontendName] = &json::getFrontend();
  });
}

} // namespace ingot
