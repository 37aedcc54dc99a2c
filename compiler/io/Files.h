// File operations whose errors name the file.

#ifndef INGOT_COMPILER_IO_FILES_H
#define INGOT_COMPILER_IO_FILES_H

#include "ops/base/Support.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot {

std::string joinPath(StringRef directory, const Twine &name);
Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(StringRef path);
Error writeFile(StringRef path, function_ref<void(llvm::raw_ostream &)> write);
Error copyFile(StringRef from, StringRef to);

/// A folder that is removed with all it holds when this goes out of scope.
class TemporaryDirectory {
public:
  /// In the system's folder for temporary files.
  static Expected<TemporaryDirectory> create();

  TemporaryDirectory(TemporaryDirectory &&other) noexcept : held(std::exchange(other.held, "")) {}
  TemporaryDirectory &operator=(TemporaryDirectory &&other) noexcept {
    std::swap(held, other.held);
    return *this;
  }
  ~TemporaryDirectory();
  /// Removes all that there are, for a program that is about to end. No thread can make another.
  static void removeAll();

  const std::string &path() const { return held; }

private:
  explicit TemporaryDirectory(std::string path) : held(std::move(path)) {}

  std::string held;
};

} // namespace ingot

#endif
