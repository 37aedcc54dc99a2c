// NumPy's zip archives of `.npy` files.

#include "compiler/io/ArrayFile.h"
#include "compiler/io/Zip.h"

#include "llvm/Support/Endian.h"

namespace ingot {
namespace {

constexpr llvm::StringLiteral magic = "\x93NUMPY";

/// NumPy's name for the type, without the byte order: `f4`.
std::string typeCode(DType dtype) {
  char kind = isUnsigned(dtype) ? 'u' : nameOf(dtype).front();
  return (dtype == DType::Bool ? 'b' : kind) + std::to_string(byteSizeOf(dtype));
}

/// The text after `'key':` in the header, which is a Python dictionary.
StringRef findField(StringRef header, StringRef key) {
  return header.split(key).second.split(':').second.ltrim();
}

std::optional<DType> parseTypeCode(StringRef code) {
  for (auto i = llvm::to_underlying(DType::F16); i <= llvm::to_underlying(lastDType); ++i)
    if (auto dtype = static_cast<DType>(i); dtype != DType::BF16 && code == typeCode(dtype))
      return dtype;
  return std::nullopt;
}

std::string formatNpy(const Tensor &tensor) {
  std::string header =
      "{'descr': '<" + typeCode(tensor.dtype()) + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : tensor.shape())
    header += std::to_string(size) + ",";
  header += ")}";
  constexpr size_t prefixBytes = 10, alignment = 64;
  header.resize(llvm::alignTo(prefixBytes + header.size() + 1, alignment) - prefixBytes, ' ');
  header.back() = '\n';
  std::string bytes = magic.str() + '\1' + '\0' + static_cast<char>(header.size() & 0xFF) +
                      static_cast<char>(header.size() >> 8) + header;
  return bytes.append(tensor.data(), tensor.byteSize());
}

} // namespace

Expected<Tensor> parseNpy(StringRef bytes) {
  if (!bytes.consume_front(magic) || bytes.size() < 6)
    return makeError("it is not in NumPy's format");
  bool isVersion1 = bytes[0] == 1;
  size_t length = isVersion1 ? llvm::support::endian::read16le(bytes.data() + 2)
                             : llvm::support::endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(isVersion1 ? 4 : 6);
  StringRef header = bytes.take_front(length);

  StringRef code =
      findField(header, "descr").substr(1).take_until([](char c) { return c == '\'' || c == '"'; });
  std::optional<DType> dtype = parseTypeCode(code.substr(1));
  if (!dtype)
    return llvm::make_error<UnsupportedType>("'" + code.take_front(16) + "'");

  StringRef tuple = findField(header, "shape");
  if (!tuple.consume_front("("))
    return makeError("its header has no shape");
  Shape shape;
  for (StringRef size : llvm::split(tuple.split(')').first, ','))
    if (!size.trim().empty() && size.trim(" L").getAsInteger(10, shape.emplace_back()))
      return makeError("its header has a damaged shape");

  Expected<Tensor> tensor = makeTensor(*dtype, shape, bytes.substr(length));
  if (!tensor)
    return tensor;
  if (int64_t width = byteSizeOf(*dtype); code.starts_with(">"))
    for (int64_t at = 0; at < tensor->byteSize(); at += width)
      std::reverse(tensor->data() + at, tensor->data() + at + width);
  if (!findField(header, "fortran_order").starts_with("True"))
    return tensor;
  Integers strides = rowMajorStrides(llvm::to_vector(llvm::reverse(shape)));
  return tensor->strided(shape, llvm::to_vector(llvm::reverse(strides)));
}

Expected<NamedTensors> parseNpz(StringRef bytes, SkippedArrays &skipped) {
  Expected<ZipReader> archive = ZipReader::open(bytes);
  if (!archive)
    return makeError("the .npz archive is truncated or damaged: {0}",
                     llvm::toString(archive.takeError()));
  NamedTensors arrays;
  SmallVector<char, 0> buffer;
  auto read = [&](size_t member) -> Expected<Tensor> {
    if (Error error = archive->read(member, buffer))
      return error;
    return parseNpy(StringRef(buffer.data(), buffer.size()));
  };
  for (size_t i = 0; i < archive->size(); ++i) {
    StringRef name = archive->nameOf(i);
    if (name.ends_with("/archive_format"))
      return makeError("this is a program of torch.export, not arrays");
    if (name.ends_with("/data.pkl"))
      return makeError(
          "this is a file of torch.save, which only PyTorch can read; save the weights "
          "with safetensors.torch.save_file, or export the model again");
    if (name.consume_back(".npy"))
      if (Error error = addArray(arrays, name, read(i), &skipped))
        return error;
  }
  return arrays;
}

Error writeNpz(StringRef path, const NamedTensors &arrays) {
  int code = 0;
  ZipArchive archive(zip_open(path.str().c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code), zip_discard);
  if (!archive) {
    ZipError problem;
    zip_error_set(&problem.error, code, errno);
    return makeError("cannot write {0}: {1}", path, zip_error_strerror(&problem.error));
  }
  auto describeFailure = [&] {
    return makeError("cannot write {0}: {1}", path, zip_strerror(archive.get()));
  };
  std::vector<std::string> members; // Read when the archive closes.
  members.reserve(arrays.size());
  for (const auto &[name, tensor] : arrays) {
    const std::string &bytes = members.emplace_back(
        formatNpy(tensor.dtype() == DType::BF16 ? tensor.converted(DType::F32) : tensor));
    zip_source_t *source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    zip_int64_t index =
        zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) {
      zip_source_free(source);
      return describeFailure();
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0)
    return describeFailure();
  std::ignore = archive.release(); // Closing freed it.
  return Error::success();
}

} // namespace ingot
