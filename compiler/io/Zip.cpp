#include "compiler/io/Zip.h"

namespace ingot {

Expected<ZipReader> ZipReader::open(StringRef bytes) {
  ZipError problem;
  zip_source_t *source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &problem.error);
  if (zip_t *opened = source ? zip_open_from_source(source, ZIP_RDONLY, &problem.error) : nullptr)
    return ZipReader(opened);
  zip_source_free(source);
  return makeError("{0}", zip_error_strerror(&problem.error));
}

std::optional<size_t> ZipReader::find(const std::string &name) const {
  zip_int64_t member = zip_name_locate(archive.get(), name.c_str(), 0);
  return member < 0 ? std::nullopt : std::optional<size_t>(member);
}

Error ZipReader::read(size_t member, SmallVector<char, 0> &bytes, uint64_t mostBytes) const {
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive.get(), member, 0),
                                                          zip_fclose);
  if (!file)
    return makeError("{0}", zip_strerror(archive.get()));
  zip_stat_t stated{};
  zip_stat_index(archive.get(), member, 0, &stated);
  if (stated.size > mostBytes)
    return makeError("it unpacks to over {0} {1}", mostBytes >> (mostBytes >> 30 ? 30 : 20),
                     mostBytes >> 30 ? "GiB" : "MiB");
  // That size may lie, so grow with what really arrives.
  constexpr size_t chunk = 1 << 20;
  bytes.clear();
  for (zip_int64_t got = 1; got > 0;) {
    size_t filled = bytes.size();
    bytes.resize_for_overwrite(filled + chunk);
    got = zip_fread(file.get(), bytes.data() + filled, chunk);
    if (got < 0)
      return makeError("{0}", zip_file_strerror(file.get()));
    bytes.truncate(filled + got);
    if (bytes.size() > stated.size)
      return makeError("it is longer than the archive says");
  }
  return Error::success();
}

} // namespace ingot
