#include "compiler/artifact/Artifact.h"

#include "compiler/artifact/BuildFiles.h"
#include "compiler/artifact/Descriptor.h"
#include "compiler/artifact/Header.h"
#include "compiler/artifact/Linker.h"
#include "compiler/artifact/Manifest.h"
#include "compiler/io/Files.h"
#include "compiler/io/Folder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <malloc.h>

namespace ingot {
namespace {

constexpr const char *runtimeHeaders[] = {"ingot.h", "ingot.hpp", "ingot_dlpack.h",
                                          "dlpack/dlpack.h"};

/// The name of the artifact in `directory`; empty if there is none.
std::string readArtifactName(StringRef directory) {
  std::optional<Json> manifest = llvm::expectedToOptional(readManifest(directory));
  std::string name = manifest ? (*manifest)["name"].get<std::string>() : "";
  return llvm::errorToBool(checkArtifactName(name)) ? "" : name;
}

/// All that an artifact of this name may have.
std::vector<std::string> listOwnFiles(const std::string &name) {
  std::vector<std::string> files{sharedLibraryName(name), staticLibraryName(name)};
  for (const char *ending : {".h", ".weights", ".cu", ".pc", "Config.cmake"})
    files.push_back(name + ending);
  files.insert(files.end(), {graphFileName.str(), recipeFileName.str(), manifestFileName.str(),
                             abi::oneDnnFile});
  llvm::append_range(files, runtimeHeaders);
  return files;
}

/// Uses up the artifact's objects and weights.
Error writeLibraries(StringRef directory, Artifact &artifact) {
  const Program &program = artifact.programs[0];
  Expected<TemporaryDirectory> scratch = TemporaryDirectory::create();
  if (!scratch)
    return scratch.takeError();
  std::vector<std::string> paths;
  for (const cpu::Code &object : artifact.objects) {
    paths.push_back(joinPath(scratch->path(), "model" + Twine(paths.size()) + ".o"));
    auto write = [&](llvm::raw_ostream &out) {
      if (program.embedsWeights && &object == &artifact.objects.back())
        artifact.weights.writeInto(out, object);
      else
        out << object;
    };
    if (Error error = writeFile(paths.back(), write))
      return error;
  }
  if (program.embedsWeights) {
    // The linker holds two copies of its own.
    artifact.objects.clear();
    artifact.weights = {};
    malloc_trim(0);
  }
  llvm::append_range(paths, artifact.linked);
  const cpu::Target &target = program.kernels.target;
  if (Error error =
          linkSharedLibrary(paths, target, joinPath(directory, sharedLibraryName(program.name))))
    return error;
  return writeStaticLibrary(paths, target, joinPath(directory, staticLibraryName(program.name)));
}

Error writeRuntimeHeaders(StringRef directory, const Program &program) {
  for (StringRef header : runtimeHeaders) {
    SmallVector<StringRef> parts{header};
    if (header == "ingot.h" && leastVersionFor(program) >= 5)
      parts.push_back("Version5.h");
    std::string text;
    for (StringRef part : parts) {
      Expected<std::unique_ptr<llvm::MemoryBuffer>> file =
          readFile(findResource("include/" + part));
      if (!file)
        return file.takeError();
      text += (text.empty() ? "" : "\n") + (*file)->getBuffer().str();
    }
    std::string path = joinPath(directory, header);
    std::ignore = llvm::sys::fs::create_directories(llvm::sys::path::parent_path(path));
    if (Error error = writeFile(path, [&](llvm::raw_ostream &out) { out << text; }))
      return error;
  }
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

Error writeArtifact(StringRef directory, Artifact artifact) {
  const Program &program = artifact.programs[0];
  const std::string &name = program.name, &cudaSource = program.kernels.cudaSource.text;
  auto in = [&](const Twine &file) { return joinPath(directory, file); };
  std::vector<FileToWrite> generated{
      {name + ".h", [&](auto &out) { writeHeader(out, artifact.programs); }},
      {name + "Config.cmake", [&](auto &out) { writeCMakeConfig(out, name); }},
      {name + ".pc", [&](auto &out) { writePkgConfig(out, name); }},
      {graphFileName.str(), [&](auto &out) { out << artifact.graph; }},
      {recipeFileName.str(), [&](auto &out) { out << artifact.recipe; }},
      {manifestFileName.str(),
       [&](auto &out) {
         out << makeManifest(artifact.programs).dump(1, ' ', false, Json::error_handler_t::replace)
             << "\n";
       }},
  };
  if (!program.embedsWeights)
    generated.push_back(
        {program.weightsFileName(), [&](auto &out) { artifact.weights.write(out); }});
  if (!cudaSource.empty())
    generated.push_back({name + ".cu", [&](auto &out) { out << cudaSource; }});
  if (Error error = writeFiles(directory, generated))
    return error;
  if (Error error = writeLibraries(directory, artifact))
    return error;
  if (Error error = writeRuntimeHeaders(directory, program))
    return error;
  if (llvm::none_of(artifact.programs, std::mem_fn(&Program::usesOneDnn)))
    return Error::success();
  // A second name for the file spares 75 MB where the file system allows it.
  std::error_code cannotLink =
      llvm::sys::fs::create_hard_link(findResource(abi::oneDnnFile), in(abi::oneDnnFile));
  return cannotLink ? copyFile(findResource(abi::oneDnnFile), in(abi::oneDnnFile))
                    : Error::success();
}

Error installArtifact(StringRef directory, Artifact artifact, function_ref<void(StringRef)> note) {
  bool isNew = !llvm::sys::fs::exists(directory);
  Expected<Folder> folder = Folder::lock(directory);
  if (!folder)
    return folder.takeError();
  std::string name = artifact.programs[0].name, earlier = readArtifactName(directory);
  std::vector<std::string> replaced =
                               earlier.empty() ? std::vector<std::string>() : listOwnFiles(earlier),
                           own = listOwnFiles(name), removed;
  auto isIn = [](StringRef place, StringRef file) {
    return llvm::sys::fs::exists(joinPath(place, file));
  };
  for (const std::string &file : replaced)
    if (isIn(directory, file) && !llvm::is_contained(own, file))
      removed.push_back(file);

  auto write = [&](StringRef staging) -> Error {
    if (Error error = writeArtifact(staging, std::move(artifact)))
      return error;
    for (const std::string &file : own)
      if (isIn(staging, file) && isIn(directory, file) && !llvm::is_contained(replaced, file))
        return makeError("{0} is in the way, and is not part of an earlier artifact",
                         joinPath(directory, file));
    return Error::success();
  };
  Error error = folder->replace(write, replaced);
  if (error && isNew)
    std::ignore = llvm::sys::fs::remove(directory);
  if (!error && !removed.empty())
    note(llvm::formatv("a folder holds one model, so '{0}' has replaced '{1}' in {2}; these files "
                       "are gone: {3}",
                       name, earlier, directory, llvm::join(removed, ", "))
             .str());
  return error;
}

} // namespace ingot
