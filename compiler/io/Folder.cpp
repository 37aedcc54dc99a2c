// A file system renames only one name at a time. So several files change by way of a link:
//
//  1. `new` in the staging folder gets the new files, and `old` gets second names for the old ones.
//  2. Each name in the folder becomes a symbolic link through `current`, which leads to `old`.
//  3. `current` is turned to `new`. This is the one moment at which the contents change.
//  4. The files behind `current` take the places of the links.
//
// Step 4 alone also puts a folder in order that was left at any earlier step. The file-system
// library reports errors by exceptions, and none leaves this file.

#include "compiler/io/Folder.h"

#include "compiler/io/Files.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <fcntl.h>
#include <filesystem>
#include <set>
#include <sys/file.h>
#include <unistd.h>

namespace ingot {
namespace {

namespace stdfs = std::filesystem;
using Names = std::set<stdfs::path>;

Names listFiles(const stdfs::path &folder) {
  Names names;
  std::error_code isAbsent;
  for (const stdfs::directory_entry &entry : stdfs::recursive_directory_iterator(folder, isAbsent))
    if (!stdfs::is_directory(entry.symlink_status()))
      names.insert(entry.path().lexically_relative(folder));
  return names;
}

void flushToDisk(const stdfs::path &path) {
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  // Some file systems cannot flush a folder.
  std::error_code problem = file < 0 || (fsync(file) != 0 && errno != EINVAL)
                                ? llvm::errnoAsErrorCode()
                                : std::error_code();
  if (file >= 0)
    close(file);
  if (problem)
    throw stdfs::filesystem_error("cannot flush", path, problem);
}

/// `folder` and those in it that hold any of `names`.
void flushFolders(const stdfs::path &folder, const Names &names) {
  Names parents{""};
  for (const stdfs::path &name : names)
    parents.insert(name.parent_path());
  for (const stdfs::path &parent : parents)
    if (stdfs::exists(folder / parent))
      flushToDisk(folder / parent);
}

class Staging {
public:
  explicit Staging(const stdfs::path &folder) : folder(folder), root(folder / ".ingot-staging") {}

  stdfs::path prepare() const {
    stdfs::create_directories(root / "new");
    return root / "new";
  }

  void commit(ArrayRef<std::string> replaced) const {
    Names fresh = listFiles(root / "new"), all = fresh;
    for (const std::string &name : replaced)
      if (stdfs::exists(folder / name))
        all.insert(name);
    for (const stdfs::path &name : fresh) {
      flushToDisk(root / "new" / name);
      stdfs::create_directories((folder / name).parent_path());
      if (stdfs::is_directory(folder / name))
        throw stdfs::filesystem_error("", folder / name,
                                      std::make_error_code(std::errc::is_a_directory));
    }
    // One file needs no link, and some file systems have none.
    if (all.size() == 1 || !linkToOld(all)) {
      for (const stdfs::path &name : all)
        place(root / "new", name);
      return flushFolders(folder, all);
    }
    flushFolders(root / "new", fresh);
    flushFolders(root / "old", all);
    flushToDisk(root);
    flushToDisk(folder);
    for (const stdfs::path &name : all)
      pointAt(linkFor(name), folder / name);
    flushFolders(folder, all);
    pointAt("new", root / "current");
    flushToDisk(root);
  }

  void settle() const {
    Names all = listFiles(root / "old");
    all.merge(listFiles(root / "new"));
    for (const stdfs::path &name : all)
      if (std::error_code isNoLink; stdfs::read_symlink(folder / name, isNoLink) == linkFor(name))
        place(root / "current", name);
    if (stdfs::is_symlink(root / "current"))
      flushFolders(folder, all);
    stdfs::remove_all(root);
  }

private:
  stdfs::path linkFor(const stdfs::path &name) const {
    return (root.filename() / "current" / name).lexically_relative(name.parent_path());
  }

  bool linkToOld(const Names &names) const {
    std::error_code problem;
    stdfs::create_directory(root / "old");
    for (const stdfs::path &name : names) {
      if (problem || !stdfs::exists(folder / name))
        continue;
      stdfs::create_directories((root / "old" / name).parent_path());
      stdfs::create_hard_link(folder / name, root / "old" / name, problem);
    }
    if (!problem)
      stdfs::create_directory_symlink("old", root / "current", problem);
    return !problem;
  }

  void pointAt(const stdfs::path &target, const stdfs::path &link) const {
    stdfs::create_symlink(target, root / "link");
    stdfs::rename(root / "link", link);
  }

  /// Gives the folder the file of this name that `source` has, or none.
  void place(const stdfs::path &source, const stdfs::path &name) const {
    if (stdfs::exists(stdfs::symlink_status(source / name)))
      stdfs::rename(source / name, folder / name);
    else
      stdfs::remove(folder / name);
  }

  stdfs::path folder, root;
};

Error catchProblems(StringRef folder, function_ref<void()> work) {
  try {
    work();
    return Error::success();
  } catch (const stdfs::filesystem_error &error) {
    return makeError("cannot write in {0}: {1}: {2}", folder, error.path1().string(),
                     error.code().message());
  }
}

Expected<int> openFolder(const std::string &path) {
  std::error_code problem;
  stdfs::create_directories(path, problem);
  if (problem)
    return makeError("cannot make the folder {0}: {1}", path, problem.message());
  if (int handle = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); handle >= 0)
    return handle;
  return makeError("cannot open the folder {0}: {1}", path, llvm::errnoAsErrorCode().message());
}

} // namespace

Expected<Folder> Folder::lock(StringRef given) {
  std::string path = given.empty() ? "." : given.str();
  Folder folder(path, -1);
  if (Error error = openFolder(path).moveInto(folder.handle))
    return error;
  // Some network file systems have no locks, which is no reason to stop.
  llvm::sys::RetryAfterSignal(-1, flock, folder.handle, LOCK_EX);
  if (Error error = catchProblems(path, [&] {
        Staging(path).settle();
        llvm::Regex ofFirstRelease("^\\.ingot-[[:alnum:]]{6}$");
        for (const stdfs::directory_entry &entry : stdfs::directory_iterator(path))
          if (entry.is_directory() && ofFirstRelease.match(entry.path().filename().string()))
            stdfs::remove_all(entry);
      }))
    return error;
  return folder;
}

Folder::~Folder() {
  if (handle >= 0)
    close(handle);
}

Error Folder::replace(function_ref<Error(StringRef)> write, ArrayRef<std::string> replaced) {
  Staging staging(path);
  std::string fresh;
  Error error = catchProblems(path, [&] { fresh = staging.prepare(); });
  if (!error)
    error = write(fresh);
  if (!error)
    error = catchProblems(path, [&] { staging.commit(replaced); });
  return llvm::joinErrors(std::move(error), catchProblems(path, [&] { staging.settle(); }));
}

/// The mark is a lock of another kind than `lock` takes. A folder can have only shared ones of
/// this kind, so it takes a test to find another's.
Expected<bool> Folder::reserve(StringRef path) {
  Expected<int> handle = openFolder(path.str());
  if (!handle)
    return handle.takeError();
  struct flock asked{.l_type = F_WRLCK}, shared{.l_type = F_RDLCK};
  fcntl(*handle, F_OFD_SETLK, &shared);
  return fcntl(*handle, F_OFD_GETLK, &asked) != 0 || asked.l_type == F_UNLCK;
}

Error writeFiles(StringRef directory, ArrayRef<FileToWrite> files) {
  for (const auto &[name, write] : files)
    if (Error error = writeFile(joinPath(directory, name), write))
      return error;
  return Error::success();
}

Error replaceFiles(StringRef directory, ArrayRef<FileToWrite> files) {
  Expected<Folder> folder = Folder::lock(directory);
  if (!folder)
    return folder.takeError();
  return folder->replace([&](StringRef staging) { return writeFiles(staging, files); });
}

Error replaceFile(StringRef path, std::function<void(llvm::raw_ostream &)> write) {
  return replaceFiles(llvm::sys::path::parent_path(path),
                      FileToWrite{llvm::sys::path::filename(path).str(), std::move(write)});
}

} // namespace ingot
