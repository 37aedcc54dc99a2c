#include "compiler/artifact/Artifact.h"

#include "compiler/artifact/BuildFiles.h"
#include "compiler/artifact/Header.h"
#include "compiler/artifact/Linker.h"
#include "compiler/artifact/Manifest.h"
#include "compiler/io/Files.h"

#include <filesystem>

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr const char *runtimeHeaders[] = {"ingot.h", "ingot.hpp", "ingot_dlpack.h",
                                          "dlpack/dlpack.h"};

Error writeFiles(StringRef directory, const Artifact &artifact) {
  const Program &program = artifact.programs[0];
  const std::string &name = program.name, &cudaSource = program.kernels.cudaSource.text;
  const cpu::Target &target = program.kernels.target;
  auto in = [&](const Twine &file) { return joinPath(directory, file); };
  if (Error error = linkSharedLibrary(artifact.objects, target, in(sharedLibraryName(name))))
    return error;
  if (Error error = writeStaticLibrary(artifact.objects, target, in(staticLibraryName(name))))
    return error;

  std::vector<FileToWrite> generated{
      {name + ".h", [&](auto &out) { writeHeader(out, artifact.programs); }},
      {name + "Config.cmake", [&](auto &out) { writeCMakeConfig(out, name); }},
      {name + ".pc", [&](auto &out) { writePkgConfig(out, name); }},
      {graphFileName.str(), [&](auto &out) { out << artifact.graph; }},
      {recipeFileName.str(), [&](auto &out) { out << artifact.recipe; }},
      {manifestFileName.str(),
       [&](auto &out) { out << makeManifest(artifact.programs).dump(1) << "\n"; }},
  };
  if (!program.embedsWeights)
    generated.push_back(
        {program.weightsFileName(), [&](auto &out) { artifact.weights.write(out); }});
  if (!cudaSource.empty())
    generated.push_back({name + ".cu", [&](auto &out) { out << cudaSource; }});
  for (const auto &[file, write] : generated)
    if (Error error = writeFile(in(file), write))
      return error;
  for (const char *header : runtimeHeaders)
    if (Error error = copyFile(findResource(Twine("include/") + header), in(header)))
      return error;
  if (llvm::none_of(artifact.programs, std::mem_fn(&Program::usesOneDnn)))
    return Error::success();
  // A second name for the file spares 75 MB where the file system allows it.
  std::error_code cannotLink;
  fs::create_hard_link(findResource(abi::oneDnnFile), in(abi::oneDnnFile), cannotLink);
  return cannotLink ? copyFile(findResource(abi::oneDnnFile), in(abi::oneDnnFile))
                    : Error::success();
}

/// The names of the files that belong to the artifact in `directory`; none if there is none.
std::vector<std::string> listOwnFiles(StringRef directory) {
  std::optional<Json> manifest = llvm::expectedToOptional(readManifest(directory));
  std::string name = manifest ? (*manifest)["name"].get<std::string>() : "";
  if (llvm::errorToBool(checkArtifactName(name)))
    return {};
  std::vector<std::string> files{sharedLibraryName(name), staticLibraryName(name),
                                 graphFileName.str(),     recipeFileName.str(),
                                 manifestFileName.str(),  abi::oneDnnFile};
  for (const char *ending : {".h", ".weights", ".cu", ".pc", "Config.cmake"})
    files.push_back(name + ending);
  llvm::append_range(files, runtimeHeaders);
  return files;
}

std::vector<fs::path> listFiles(const fs::path &directory) {
  std::vector<fs::path> files;
  for (const fs::directory_entry &entry : fs::recursive_directory_iterator(directory))
    if (entry.is_regular_file())
      files.push_back(entry.path().lexically_relative(directory));
  return files;
}

/// Moves the staged files into place by renaming, so that a running process keeps the old ones.
/// Other files in the folder stay. The file-system library reports errors by exceptions.
Error install(const fs::path &staged, const fs::path &directory) {
  std::vector<std::string> replaced = listOwnFiles(directory.string());
  std::vector<fs::path> files = listFiles(staged);
  for (const fs::path &file : files)
    if (fs::exists(directory / file) && !llvm::is_contained(replaced, file.string()))
      return makeError("{0} is in the way, and is not part of an earlier artifact",
                       (directory / file).string());
  for (const fs::path &file : files) {
    fs::create_directories((directory / file).parent_path());
    fs::rename(staged / file, directory / file);
    llvm::erase(replaced, file.string());
  }
  for (const std::string &stale : replaced)
    fs::remove(directory / stale);
  return Error::success();
}

} // namespace

Error checkArtifactName(StringRef name) {
  constexpr size_t longest = 128;
  auto isWordCharacter = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (name.empty() || name.size() > longest || llvm::isDigit(name[0]) ||
      !llvm::all_of(name, isWordCharacter))
    return makeError("the name '{0}' is not a C identifier", name);
  if (llvm::is_contained({"ingot", "ingot_dlpack"}, name.lower()))
    return makeError("the name '{0}' is the runtime's; choose another with --name", name);
  return Error::success();
}

Error writeArtifact(StringRef directory, const Artifact &artifact) {
  std::error_code problem;
  bool isNew = fs::create_directories(directory.str(), problem);
  if (problem)
    return makeError("cannot make the folder {0}: {1}", directory, problem.message());

  auto stageAndInstall = [&]() -> Error {
    Expected<TemporaryDirectory> staged =
        TemporaryDirectory::create(joinPath(directory, ".ingot-"));
    if (!staged)
      return staged.takeError();
    if (Error error = writeFiles(staged->path(), artifact))
      return error;
    try {
      return install(staged->path(), directory.str());
    } catch (const fs::filesystem_error &error) {
      return makeError("{0}", error.what());
    }
  };
  Error error = stageAndInstall();
  if (error && isNew)
    fs::remove(directory.str(), problem);
  return error;
}

} // namespace ingot
