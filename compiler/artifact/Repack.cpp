#include "compiler/artifact/Repack.h"

#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Manifest.h"
#include "compiler/artifact/StoredIR.h"
#include "compiler/io/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/xxhash.h"

namespace ingot {
namespace {

std::string digest(const Tensor &tensor) {
  Tensor wide = tensor.converted(isFloat(tensor.dtype()) ? DType::F64 : DType::I64);
  return llvm::utohexstr(llvm::xxh3_64bits(StringRef(wide.data(), wide.byteSize())));
}

std::map<std::string, std::string> readPairs(func::FuncOp recipe, Key<mlir::ArrayAttr> key) {
  std::map<std::string, std::string> pairs;
  auto list = key.get(recipe);
  for (size_t i = 1; list && i < list.size(); i += 2)
    if (auto first = dyn_cast<mlir::StringAttr>(list[i - 1]),
        second = dyn_cast<mlir::StringAttr>(list[i]);
        first && second)
      pairs[first.str()] = second.str();
  return pairs;
}

Expected<NamedTensors> readNewWeights(func::FuncOp recipe, ArrayRef<std::string> params,
                                      WeightsReader readWeights) {
  auto renamed = readPairs(recipe, attr::renamed), compiledIn = readPairs(recipe, attr::compiledIn);
  NamedTensors all;
  std::map<std::string, StringRef> changedBy;
  for (const std::string &path : params) {
    NamedTensors literals;
    Expected<NamedTensors> weights = readWeights(path, &literals);
    if (!weights)
      return weights;
    for (const auto &[name, tensor] : *weights) {
      all[renamed.contains(name) ? renamed[name] : name] = tensor;
      literals.try_emplace(name, tensor);
    }
    for (const auto &[name, old] : compiledIn)
      if (const Tensor *value = findArray(&literals, name))
        changedBy[name] = digest(*value) == old ? StringRef() : path;
  }
  for (const auto &[name, path] : changedBy)
    if (!path.empty())
      return makeError("{0}: '{1}' has changed, and is part of the code; compile the model again",
                       path, name);
  return all;
}

/// The libraries hold the file's bytes in one piece.
Error replaceEmbedded(StringRef directory, StringRef name, const WeightsFile &weights) {
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> libraries;
  std::vector<FileToWrite> files;
  for (const std::string &file : {sharedLibraryName(name), staticLibraryName(name)}) {
    std::string path = joinPath(directory, file);
    if (!llvm::sys::fs::exists(path))
      continue;
    if (Error error = readFile(path).moveInto(libraries.emplace_back()))
      return error;
    StringRef old = libraries.back()->getBuffer();
    size_t start = old.find(weights.header());
    if (std::ssize(old.substr(start)) < weights.bytes())
      return makeError("{0} is damaged, or from another compile than {1}", path, recipeFileName);
    files.push_back({path, [=, &weights](llvm::raw_ostream &out) {
                       weights.write(out << old.take_front(start));
                       out << old.drop_front(start + weights.bytes());
                     }});
  }
  return files.empty() ? makeError("{0} has no library", directory) : replaceFiles(files);
}

} // namespace

std::string printRecipe(const WeightsFile &weights, const WeightOrigins &origins) {
  func::FuncOp recipe = weights.recipe();
  mlir::Builder b(recipe.getContext());
  SmallVector<Attribute> compiledIn, renamed;
  for (const auto &[name, tensor] : origins.compiledIn)
    compiledIn.append({b.getStringAttr(name), b.getStringAttr(digest(tensor))});
  for (const auto &[inFile, name] : origins.renamed)
    renamed.append({b.getStringAttr(inFile), b.getStringAttr(name)});
  attr::compiledIn.set(recipe, b.getArrayAttr(compiledIn));
  attr::renamed.set(recipe, b.getArrayAttr(renamed));

  return printStoredIR(recipe.getOperation());
}

Error repack(StringRef directory, ArrayRef<std::string> params, WeightsReader readWeights) {
  Expected<Json> manifest = readManifest(directory);
  if (!manifest)
    return manifest.takeError();
  std::string name = (*manifest)["name"], path = joinPath(directory, recipeFileName);
  if (Error error = checkArtifactName(name))
    return error;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<IngotDialect, func::FuncDialect>();
  context.printOpOnDiagnostic(false);
  std::string problem;
  context.getDiagEngine().registerHandler([&](mlir::Diagnostic &diagnostic) {
    problem = describeAt(diagnostic.getLocation(), diagnostic.str());
  });
  Expected<StoredModules> modules = readStoredIR(path, context);
  if (!modules)
    return makeError("{0}; compile the model again", llvm::toString(modules.takeError()));
  auto recipe = modules->front()->lookupSymbol<func::FuncOp>(prepareName);
  if (!recipe || recipe.isDeclaration())
    return makeError("{0} is damaged: there is no function @prepare", path);

  Expected<NamedTensors> source = readNewWeights(recipe, params, readWeights);
  if (!source)
    return source.takeError();
  FailureOr<WeightsFile> weights = WeightsFile::prepareAgain(recipe, *source);
  if (failed(weights))
    return makeError("cannot repack {0} from {1}: {2}", directory, llvm::join(params, " and "),
                     problem);
  if ((*manifest)["weights_bytes"] != weights->bytes())
    return makeError("{0} is from another compile than {1}", path, manifestFileName);
  if (member(*manifest, "embedded_weights") == true)
    return replaceEmbedded(directory, name, *weights);
  return replaceFiles(FileToWrite{joinPath(directory, name + ".weights"),
                                  [&](llvm::raw_ostream &out) { weights->write(out); }});
}

} // namespace ingot
