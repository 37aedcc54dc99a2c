#include "compiler/io/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

namespace ingot {

namespace fs = llvm::sys::fs;

std::string joinPath(StringRef directory, const Twine &name) {
  llvm::SmallString<128> path(directory);
  llvm::sys::path::append(path, name);
  return std::string(path);
}

Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    return makeError("cannot read {0}: {1}", path, file.getError().message());
  return std::move(*file);
}

static std::error_code writeOrFail(StringRef path, function_ref<void(llvm::raw_ostream &)> write) {
  std::error_code problem;
  llvm::raw_fd_ostream out(path, problem);
  if (!problem) {
    write(out);
    out.close();
    problem = out.error();
    out.clear_error();
  }
  return problem;
}

Error writeFile(StringRef path, function_ref<void(llvm::raw_ostream &)> write) {
  std::error_code problem = writeOrFail(path, write);
  return problem ? makeError("cannot write {0}: {1}", path, problem.message()) : Error::success();
}

/// Without this a crash of the machine could leave the new name on an empty file.
static std::error_code flushToDisk(const std::string &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  std::error_code problem =
      file < 0 || fsync(file) != 0 ? llvm::errnoAsErrorCode() : std::error_code();
  if (file >= 0)
    close(file);
  return problem;
}

Error replaceFiles(ArrayRef<FileToWrite> files) {
  std::vector<TemporaryDirectory> staged;
  for (const auto &[path, write] : files) {
    std::string folder = joinPath(llvm::sys::path::parent_path(path), ".");
    std::ignore = fs::create_directories(folder); // The next step reports a failure.
    Expected<TemporaryDirectory> beside = TemporaryDirectory::create(joinPath(folder, ".ingot-"));
    if (!beside)
      return beside.takeError();
    std::string fresh = joinPath(staged.emplace_back(std::move(*beside)).path(), "new");
    std::error_code problem = writeOrFail(fresh, write);
    if (problem || (problem = flushToDisk(fresh)))
      return makeError("cannot write {0}: {1}", path, problem.message());
  }
  for (auto [file, beside] : llvm::zip(files, staged))
    if (std::error_code problem = fs::rename(joinPath(beside.path(), "new"), file.path))
      return makeError("cannot write {0}: {1}", file.path, problem.message());
  return Error::success();
}

Error copyFile(StringRef from, StringRef to) {
  std::error_code problem = fs::create_directories(llvm::sys::path::parent_path(to));
  if (!problem)
    problem = fs::copy_file(from, to);
  return problem ? makeError("cannot copy {0} to {1}: {2}", from, to, problem.message())
                 : Error::success();
}

Expected<TemporaryDirectory> TemporaryDirectory::create(const Twine &prefix) {
  std::string path = (prefix + "XXXXXX").str();
  if (!mkdtemp(path.data()))
    return makeError("cannot make a folder in {0}: {1}", llvm::sys::path::parent_path(path),
                     llvm::errnoAsErrorCode().message());
  return TemporaryDirectory(path);
}

Expected<TemporaryDirectory> TemporaryDirectory::create() {
  llvm::SmallString<128> system;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, system);
  return create(joinPath(system, "ingot-"));
}

TemporaryDirectory::~TemporaryDirectory() {
  if (!held.empty())
    std::ignore = fs::remove_directories(held);
}

} // namespace ingot
