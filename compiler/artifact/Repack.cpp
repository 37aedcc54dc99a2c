#include "compiler/artifact/Repack.h"

#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Manifest.h"
#include "compiler/artifact/StoredIR.h"
#include "compiler/io/Files.h"
#include "compiler/io/Folder.h"
#include "ops/dialect/Signature.h"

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

Expected<NamedTensors> mergeNewWeights(func::FuncOp recipe, ArrayRef<GivenWeights> params,
                                       function_ref<void(StringRef)> note) {
  auto renamed = readPairs(recipe, attr::renamed), compiledIn = readPairs(recipe, attr::compiledIn);
  WeightNames model;
  for (BlockArgument argument : recipe.getArguments())
    model.used.insert(Port::ofArgument(argument).name().str());
  for (const auto &[name, other] :
       llvm::concat<const std::pair<const std::string, std::string>>(renamed, compiledIn))
    model.used.insert(name);
  auto graphDigest = attr::graphDigest.get(recipe);

  NamedTensors all;
  std::map<std::string, StringRef> changedBy;
  for (const GivenWeights &file : params) {
    if (Error error = file.checkGraph(graphDigest ? graphDigest.getValue() : ""))
      return error;
    for (const auto &[name, tensor] : file.weights)
      all[renamed.contains(name) ? renamed[name] : name] = tensor;
    for (const auto &[name, old] : compiledIn)
      if (const Tensor *value =
              findArray(file.literals.contains(name) ? &file.literals : &file.weights, name))
        changedBy[name] = digest(*value) == old ? StringRef() : file.path;
  }
  for (const auto &[name, path] : changedBy)
    if (!path.empty())
      return makeError("{0}: '{1}' has changed, and is part of the code; compile the model again",
                       path, name);
  for (const GivenWeights &file : params) {
    // The same graph has the same names, whichever of them were compiled.
    if (graphDigest && !file.graphDigest.empty())
      continue;
    Expected<std::string> remark = file.checkUse(model);
    if (!remark)
      return remark.takeError();
    if (!remark->empty())
      note(*remark);
  }
  return all;
}

/// The libraries hold the file's bytes in one piece.
Error replaceEmbedded(Folder &folder, StringRef directory, StringRef name,
                      const WeightsFile &weights) {
  std::vector<std::unique_ptr<llvm::MemoryBuffer>> libraries;
  std::vector<FileToWrite> files;
  for (const std::string &file : {sharedLibraryName(name), staticLibraryName(name)}) {
    std::string path = joinPath(directory, file);
    if (!llvm::sys::fs::exists(path))
      continue;
    if (Error error = readFile(path).moveInto(libraries.emplace_back()))
      return error;
    StringRef old = libraries.back()->getBuffer();
    if (!weights.fitsInto(old))
      return makeError("{0} is damaged, or from another compile than {1}", path, recipeFileName);
    files.push_back({file, [=, &weights](llvm::raw_ostream &out) { weights.writeInto(out, old); }});
  }
  if (files.empty())
    return makeError("{0} has no library", directory);
  return folder.replace([&](StringRef staging) { return writeFiles(staging, files); });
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
  if (!origins.graphDigest.empty())
    attr::graphDigest.set(recipe, b.getStringAttr(origins.graphDigest));
  if (origins.areCalibrated)
    attr::calibrated.set(recipe, b.getUnitAttr());

  return printStoredIR(recipe.getOperation());
}

Error repack(StringRef directory, ArrayRef<GivenWeights> params,
             function_ref<void(StringRef)> note) {
  if (!llvm::sys::fs::is_directory(directory))
    return readManifest(directory).takeError();
  Expected<Folder> folder = Folder::lock(directory);
  if (!folder)
    return folder.takeError();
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

  if (attr::calibrated.get(recipe))
    return makeError("{0} has scales that were calibrated for its weights; compile the model again "
                     "with --calibrate",
                     directory);

  Expected<NamedTensors> source = mergeNewWeights(recipe, params, note);
  if (!source)
    return source.takeError();
  FailureOr<WeightsFile> weights = WeightsFile::prepareAgain(recipe, std::move(*source));
  if (failed(weights))
    return makeError("cannot repack {0} from {1}: {2}", directory,
                     llvm::join(llvm::map_range(params, std::mem_fn(&GivenWeights::path)), " and "),
                     problem);
  if ((*manifest)["weights_bytes"] != weights->bytes())
    return makeError("{0} is from another compile than {1}", path, manifestFileName);
  if (member(*manifest, "embedded_weights") == true)
    return replaceEmbedded(*folder, directory, name, *weights);
  return folder->replace([&](StringRef staging) {
    return writeFile(joinPath(staging, name + ".weights"), [&](auto &out) { weights->write(out); });
  });
}

} // namespace ingot
