#include "compiler/io/ArrayFile.h"

#include "compiler/io/Files.h"
#include "ops/base/BulkLoops.h"

namespace ingot {

static bool isMxnetParams(StringRef bytes) {
  return bytes.starts_with(StringRef("\x12\x01\0\0\0\0\0\0\0", 9));
}
static bool isSafetensors(StringRef bytes) {
  return bytes.substr(5).starts_with(StringRef("\0\0\0{", 4));
}

bool isArrayFile(StringRef bytes) {
  return isMxnetParams(bytes) || isSafetensors(bytes) || bytes.starts_with("PK");
}

Expected<NamedTensors> parseArrayFile(StringRef bytes, SkippedArrays &skipped) {
  if (isMxnetParams(bytes))
    return parseMxnetParams(bytes);
  if (Metadata ignored; isSafetensors(bytes))
    return parseSafetensors(bytes, ignored, &skipped);
  if (isArrayFile(bytes))
    return parseNpz(bytes, skipped);
  if (bytes.empty())
    return makeError("the file is empty");
  if (bytes.ltrim(" \t\r\n\xEF\xBB\xBF\xFF\xFE").starts_with("{"))
    return makeError(
        "this is JSON, not arrays; the graph comes first, and its weights after --params");
  if (isLfsPointer(bytes))
    return makeError("this is a Git LFS pointer, not the arrays; fetch them with `git lfs pull`");
  if (bytes.starts_with("\x93NUMPY"))
    return makeError("a .npy file has no names; save the arrays with numpy.savez");
  return makeError("this is not a .params, .safetensors or .npz file");
}

Expected<NamedTensors> readArrayFile(StringRef path, SkippedArrays &skipped) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  Expected<NamedTensors> arrays = parseArrayFile((*file)->getBuffer(), skipped);
  if (!arrays)
    return makeError("{0}: {1}", path, llvm::toString(arrays.takeError()));
  return arrays;
}

static Error checkLength(DType dtype, ArrayRef<int64_t> shape, StringRef data) {
  if (shape.size() > maxRank || !isValidShape(shape))
    return makeError("the shape {0} is impossible", formatShape(shape));
  auto bytes = static_cast<size_t>(product(shape) * byteSizeOf(dtype));
  if (data.size() != bytes)
    return makeError("{0} {1} needs {2} bytes, but the file has {3}", nameOf(dtype),
                     formatShape(shape), bytes, data.size());
  return Error::success();
}

Expected<Tensor> makeTensor(DType dtype, ArrayRef<int64_t> shape, StringRef data) {
  if (Error error = checkLength(dtype, shape, data))
    return error;
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  forRanges(std::ssize(data), 1, [&](int64_t begin, int64_t end) {
    llvm::copy(data.slice(begin, end), tensor.data() + begin);
  });
  if (dtype == DType::Bool)
    return tensor.converted(DType::U8).converted(DType::Bool);
  return tensor;
}

Expected<Tensor> makeTensor(DType dtype, ArrayRef<int64_t> shape,
                            const std::shared_ptr<llvm::WritableMemoryBuffer> &data) {
  StringRef bytes(data->getBufferStart(), data->getBufferSize());
  if (dtype == DType::Bool || !llvm::isAddrAligned(llvm::Align(Tensor::alignment), bytes.data()))
    return makeTensor(dtype, shape, bytes);
  if (Error error = checkLength(dtype, shape, bytes))
    return error;
  return Tensor::sharing(dtype, shape, {data, data->getBufferStart()});
}

Error refuseSkipped(StringRef path, const SkippedArrays &skipped,
                    function_ref<bool(const std::string &)> isRead) {
  for (const auto &[name, problem] : skipped)
    if (isRead(name))
      return makeError("{0}: array '{1}': {2}", path, name, problem);
  return Error::success();
}

Error addArray(NamedTensors &arrays, StringRef name, Expected<Tensor> tensor,
               SkippedArrays *skipped) {
  if (skipped && tensor.errorIsA<UnsupportedType>()) {
    (*skipped)[name.str()] = llvm::toString(tensor.takeError());
    return Error::success();
  }
  if (!tensor)
    return makeError("array '{0}': {1}", name, llvm::toString(tensor.takeError()));
  if (!arrays.try_emplace(name.str(), *tensor).second)
    return makeError("two arrays are named '{0}'", name);
  return Error::success();
}

} // namespace ingot
