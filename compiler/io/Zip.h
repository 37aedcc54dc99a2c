// Zip archives, through libzip.

#ifndef INGOT_COMPILER_IO_ZIP_H
#define INGOT_COMPILER_IO_ZIP_H

#include "ops/base/Support.h"

#include <zip.h>

namespace ingot {

using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

struct ZipError {
  ZipError() { zip_error_init(&error); }
  ZipError(const ZipError &) = delete;
  ZipError &operator=(const ZipError &) = delete;
  ~ZipError() { zip_error_fini(&error); }

  zip_error_t error{};
};

class ZipReader {
public:
  /// `bytes` must outlive it.
  static Expected<ZipReader> open(StringRef bytes);

  size_t size() const { return zip_get_num_entries(archive.get(), 0); }
  StringRef nameOf(size_t member) const { return zip_get_name(archive.get(), member, 0); }
  std::optional<size_t> find(const std::string &name) const;
  /// If all members pass through one `bytes`, its memory is touched for the first time only once.
  Error read(size_t member, SmallVector<char, 0> &bytes,
             uint64_t mostBytes = maxComputedBytes) const;

private:
  explicit ZipReader(zip_t *opened) : archive(opened, zip_discard) {}
  ZipArchive archive;
};

} // namespace ingot

#endif
