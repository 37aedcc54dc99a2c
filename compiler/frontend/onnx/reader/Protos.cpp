#include "compiler/frontend/onnx/reader/Protos.h"

#include "compiler/frontend/onnx/reader/NarrowTypes.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <sys/mman.h>

namespace ingot::onnx {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

// In the order of `DType`.
constexpr TensorProto::DataType dataTypes[] = {
    TensorProto::FLOAT16, TensorProto::BFLOAT16, TensorProto::FLOAT,  TensorProto::DOUBLE,
    TensorProto::BOOL,    TensorProto::INT8,     TensorProto::UINT8,  TensorProto::INT16,
    TensorProto::UINT16,  TensorProto::INT32,    TensorProto::UINT32, TensorProto::INT64,
    TensorProto::UINT64};

Shape shapeOfProto(const TensorProto &tensor) {
  return {tensor.dims().begin(), tensor.dims().end()};
}

/// The first `bytes` of each number, which are its low ones.
template <typename Numbers>
std::string pack(const Numbers &numbers, size_t bytes) {
  std::string packed;
  for (const auto &number : numbers)
    packed.append(reinterpret_cast<const char *>(&number), bytes);
  return packed;
}

std::string packTypedField(const TensorProto &tensor, DType dtype) {
  size_t bytes = byteSizeOf(dtype);
  switch (dtype) {
  case DType::F32:
    return pack(tensor.float_data(), bytes);
  case DType::F64:
    return pack(tensor.double_data(), bytes);
  case DType::I64:
    return pack(tensor.int64_data(), bytes);
  case DType::U32:
  case DType::U64:
    return pack(tensor.uint64_data(), bytes);
  default:
    return pack(tensor.int32_data(), bytes);
  }
}

/// Empty if there is no such file.
std::string resolve(const Twine &name) {
  llvm::SmallString<256> real;
  return fs::real_path(name, real) ? "" : real.str().str();
}

Expected<std::string> findDataFile(StringRef location, StringRef modelPath) {
  std::string folder = path::has_parent_path(modelPath) ? path::parent_path(modelPath).str() : ".";
  auto outside = [&] {
    return makeError("its data, '{0}', is outside the model's folder", printable(location));
  };
  if (path::is_absolute(location) || location.contains('\0') ||
      std::find(path::begin(location), path::end(location), "..") != path::end(location))
    return outside();
  std::string file = resolve(joinPath(folder, location)), model = resolve(modelPath);
  if (!fs::is_regular_file(file))
    return makeError("its data, '{0}', is not a file beside the model", printable(location));
  // A download cache links both files to one other folder.
  if (!file.starts_with(StringRef(resolve(folder)).rtrim('/').str() + "/") &&
      path::parent_path(file) != path::parent_path(model))
    return outside();
  return file;
}

/// Reads a mapped file, and keeps what it has read out of the process's memory.
class ForgetfulStream final : public google::protobuf::io::CopyingInputStream {
public:
  explicit ForgetfulStream(llvm::MemoryBuffer &file) : file(file), rest(file.getBuffer()) {}

  int Read(void *buffer, int size) override {
    StringRef block = rest.take_front(size);
    rest = rest.drop_front(block.size());
    llvm::copy(block, static_cast<char *>(buffer));
    // `dontNeedIfMmap` uses posix_madvise, which glibc ignores.
    if (file.getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap)
      madvise(const_cast<char *>(file.getBufferStart()), file.getBufferSize(), MADV_DONTNEED);
    return static_cast<int>(block.size());
  }

private:
  llvm::MemoryBuffer &file;
  StringRef rest;
};

} // namespace

Error parseModel(llvm::MemoryBuffer &file, ModelProto &model) {
  constexpr int blockBytes = 1 << 20;
  if (!llvm::isUInt<31>(file.getBufferSize()))
    return makeError("an ONNX file holds at most 2 GiB; save the model with external data");
  ForgetfulStream stream(file);
  google::protobuf::io::CopyingInputStreamAdaptor blocks(&stream, blockBytes);
  if (!model.ParseFromZeroCopyStream(&blocks) || !model.has_graph())
    return makeError("this ONNX model is damaged or cut short");
  return Error::success();
}

Error parseModel(StringRef bytes, ModelProto &model) {
  return parseModel(*llvm::MemoryBuffer::getMemBuffer(bytes, "", /*RequiresNullTerminator=*/false),
                    model);
}

Expected<DType> toDType(int64_t type) {
  if (const auto *found = llvm::find(dataTypes, type); found != std::end(dataTypes))
    return static_cast<DType>(found - dataTypes);
  bool isNamed = llvm::isInt<32>(type) && TensorProto::DataType_IsValid(static_cast<int>(type));
  return makeError("the element type {0} is not supported",
                   isNamed ? StringRef(TensorProto::DataType_Name(type)).lower()
                           : std::to_string(type));
}

Expected<DType> toHeldType(int64_t type) {
  if (const NarrowType *narrow = findNarrowType(type))
    return narrow->held;
  return toDType(type);
}

int32_t fromDType(DType dtype) { return dataTypes[llvm::to_underlying(dtype)]; }

Expected<Tensor> readTensor(const TensorProto &tensor) {
  Expected<DType> dtype = toHeldType(tensor.data_type());
  if (!dtype)
    return dtype.takeError();
  std::string typed = tensor.has_raw_data() ? "" : packTypedField(tensor, *dtype);
  StringRef bytes = tensor.has_raw_data() ? tensor.raw_data() : typed;
  const NarrowType *narrow = findNarrowType(tensor.data_type());
  return narrow ? narrow->unpack(shapeOfProto(tensor), bytes)
                : makeTensor(*dtype, shapeOfProto(tensor), bytes);
}

void writeElements(const Tensor &value, TensorProto &tensor) {
  if (const NarrowType *narrow = findNarrowType(tensor.data_type()))
    tensor.set_raw_data(narrow->pack(value));
  else
    tensor.set_raw_data(value.data(), value.byteSize());
}

Expected<Tensor> densify(const Tensor &values, const Tensor &indices, ArrayRef<int64_t> shape) {
  if (!isValidShape(shape) || product(shape) * byteSizeOf(values.dtype()) > maxComputedBytes)
    return makeError("its shape {0} is impossible, or over {1} GiB", formatShape(shape),
                     maxComputedBytes >> 30);
  Shape sizes = indices.shape().size() == 2 ? Shape(shape) : Shape{product(shape)};
  if (isFloat(indices.dtype()) || indices.size() != values.size() * std::ssize(sizes))
    return makeError("its sparse indices do not suit its values");
  Tensor dense(values.dtype(), shape);
  for (int64_t i = 0, next = 0, count = values.size(); i < count; ++i) {
    int64_t position = 0;
    for (int64_t size : sizes) {
      int64_t index = indices.integer(next++);
      if (index < 0 || index >= size)
        return makeError("its sparse index {0} is out of range", index);
      position = position * size + index;
    }
    dense.setFrom(position, values, i);
  }
  return dense;
}

Expected<Tensor> readExternalTensor(const TensorProto &tensor, StringRef modelPath,
                                    std::set<std::string> &files) {
  Expected<DType> dtype = toHeldType(tensor.data_type());
  if (!dtype)
    return dtype.takeError();
  Shape shape = shapeOfProto(tensor);
  StringRef location;
  uint64_t offset = 0, length = isValidShape(shape) ? product(shape) * byteSizeOf(*dtype) : 0;
  const NarrowType *narrow = findNarrowType(tensor.data_type());
  length = narrow ? narrow->packedBytes(static_cast<int64_t>(length)) : length;
  for (const auto &entry : tensor.external_data()) {
    if (entry.key() == "location")
      location = entry.value();
    else if ((entry.key() == "offset" || entry.key() == "length") &&
             StringRef(entry.value()).getAsInteger(10, entry.key() == "offset" ? offset : length))
      return makeError("the {0} of its data is not a size", entry.key());
  }
  Expected<std::string> name = findDataFile(location, modelPath);
  if (!name)
    return name.takeError();
  files.insert(*name);
  uint64_t size = 0;
  if (fs::file_size(*name, size) || offset > size || length > size - offset)
    return makeError("its data reaches beyond the end of '{0}'", printable(location));
  auto data = llvm::WritableMemoryBuffer::getFileSlice(*name, length, offset);
  if (!data)
    return makeError("cannot read '{0}': {1}", printable(location), data.getError().message());
  if (narrow)
    return narrow->unpack(shape, {(*data)->getBufferStart(), (*data)->getBufferSize()});
  return makeTensor(*dtype, shape, std::move(*data));
}

} // namespace ingot::onnx
