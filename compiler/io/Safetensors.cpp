#include "compiler/io/ArrayFile.h"
#include "compiler/io/Json.h"

#include "llvm/Support/EndianStream.h"

namespace ingot {

static std::optional<Shape> readSizes(const Json &list) {
  if (!list.is_array())
    return std::nullopt;
  Shape sizes;
  for (const Json &entry : list) {
    sizes.push_back(asInteger(entry).value_or(-1));
    if (sizes.back() < 0)
      return std::nullopt;
  }
  return sizes;
}

static Expected<Tensor> readEntry(const Json &entry, StringRef data) {
  const Json &type = member(entry, "dtype");
  std::optional<Shape> shape = readSizes(member(entry, "shape"));
  std::optional<Shape> range = readSizes(member(entry, "data_offsets"));
  if (!type.is_string() || !shape || !range || range->size() != 2 || range->front() > range->back())
    return makeError("it needs a dtype, a shape and two data_offsets");
  std::optional<DType> dtype = parseDType(StringRef(type.get<std::string>()).lower());
  if (!dtype)
    return llvm::make_error<UnsupportedType>(type.get<std::string>());
  if (range->back() > std::ssize(data))
    return makeError("the file is truncated");
  return makeTensor(*dtype, *shape, data.slice(range->front(), range->back()));
}

Expected<NamedTensors> parseSafetensors(StringRef bytes, Metadata &metadata,
                                        SkippedArrays *skipped) {
  if (bytes.size() < 8 || llvm::support::endian::read64le(bytes.data()) > bytes.size() - 8)
    return makeError("the safetensors header is truncated");
  StringRef text = bytes.substr(8, llvm::support::endian::read64le(bytes.data()));
  Expected<Json> header = parseJson(text);
  if (!header)
    return header.takeError();
  for (const auto &entry : member(*header, "__metadata__").items())
    if (entry.value().is_string())
      metadata[entry.key()] = entry.value();
  NamedTensors arrays;
  for (const auto &entry : header->items())
    if (entry.key() != "__metadata__")
      if (Error error = addArray(arrays, entry.key(),
                                 readEntry(entry.value(), bytes.substr(8 + text.size())), skipped))
        return error;
  return arrays;
}

void writeSafetensors(llvm::raw_ostream &out, const NamedTensors &arrays,
                      const Metadata &metadata) {
  // Wider types first, so that every array is aligned with no gap between them.
  auto sorted = llvm::to_vector(arrays);
  llvm::stable_sort(sorted, [](const auto &a, const auto &b) {
    return byteSizeOf(a.second.dtype()) > byteSizeOf(b.second.dtype());
  });
  Json header = Json::object();
  if (!metadata.empty())
    header["__metadata__"] = metadata;
  int64_t offset = 0;
  for (const auto &[name, tensor] : sorted) {
    header[name] = {{"dtype", nameOf(tensor.dtype()).upper()},
                    {"shape", tensor.shape().vec()},
                    {"data_offsets", {offset, offset + tensor.byteSize()}}};
    offset += tensor.byteSize();
  }
  std::string text = header.dump();
  text.resize(llvm::alignTo(text.size(), sizeof(uint64_t)), ' ');
  llvm::support::endian::write<uint64_t>(out, text.size(), llvm::endianness::little);
  out << text;
  for (const auto &[name, tensor] : sorted)
    out.write(tensor.data(), tensor.byteSize());
}

} // namespace ingot
