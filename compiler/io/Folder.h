// Replaces files in a folder all at once.

#ifndef INGOT_COMPILER_IO_FOLDER_H
#define INGOT_COMPILER_IO_FOLDER_H

#include "ops/base/Support.h"

namespace ingot {

/// A folder that no other command of Ingot changes while this lives.
class Folder {
public:
  /// Makes the folder, waits for its turn, and finishes or undoes what a killed command left there.
  static Expected<Folder> lock(StringRef path);
  /// Marks the folder as this process's until that ends. False, at once, if another has marked it.
  static Expected<bool> reserve(StringRef path);

  Folder(Folder &&other) noexcept : path(other.path), handle(std::exchange(other.handle, -1)) {}
  Folder &operator=(Folder &&) = delete;
  ~Folder();

  /// Moves in the files that `write` puts into the folder that it is given, and removes those of
  /// `replaced` that it does not write. Wherever this is cut short, even by a power cut, the names
  /// lead to all the old files or to all the new ones. A process that has a file open keeps the
  /// old.
  Error replace(function_ref<Error(StringRef staging)> write, ArrayRef<std::string> replaced = {});

private:
  Folder(StringRef path, int handle) : path(path), handle(handle) {}

  std::string path;
  int handle;
};

struct FileToWrite {
  std::string name;
  std::function<void(llvm::raw_ostream &)> write;
};

Error writeFiles(StringRef directory, ArrayRef<FileToWrite> files);
/// Through `Folder::replace`.
Error replaceFiles(StringRef directory, ArrayRef<FileToWrite> files);
Error replaceFile(StringRef path, std::function<void(llvm::raw_ostream &)> write);

} // namespace ingot

#endif
