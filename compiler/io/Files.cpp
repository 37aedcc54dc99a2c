#include "compiler/io/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdlib>

#include <mutex>
#include <set>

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

Error writeFile(StringRef path, function_ref<void(llvm::raw_ostream &)> write) {
  std::error_code problem;
  llvm::raw_fd_ostream out(path, problem);
  if (!problem) {
    write(out);
    out.close();
    problem = out.error();
    out.clear_error();
  }
  return problem ? makeError("cannot write {0}: {1}", path, problem.message()) : Error::success();
}

Error copyFile(StringRef from, StringRef to) {
  std::error_code problem = fs::create_directories(llvm::sys::path::parent_path(to));
  if (!problem)
    problem = fs::copy_file(from, to);
  return problem ? makeError("cannot copy {0} to {1}: {2}", from, to, problem.message())
                 : Error::success();
}

static std::mutex temporariesLock;
static std::set<std::string> temporaries;

void TemporaryDirectory::removeAll() {
  temporariesLock.lock();
  for (const std::string &path : temporaries)
    std::ignore = fs::remove_directories(path);
}

Expected<TemporaryDirectory> TemporaryDirectory::create() {
  std::scoped_lock lock(temporariesLock);
  llvm::SmallString<128> system;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, system);
  std::string path = joinPath(system, "ingot-XXXXXX");
  if (!mkdtemp(path.data()))
    return makeError("cannot make a folder in {0}: {1}", system,
                     llvm::errnoAsErrorCode().message());
  temporaries.insert(path);
  return TemporaryDirectory(path);
}

TemporaryDirectory::~TemporaryDirectory() {
  if (held.empty())
    return;
  std::scoped_lock lock(temporariesLock);
  temporaries.erase(held);
  std::ignore = fs::remove_directories(held);
}

} // namespace ingot
