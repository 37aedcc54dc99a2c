#include "compiler/frontend/arrays/ArrayFile.h"

#include "compiler/Files.h"

namespace ingot {

Expected<NamedTensors> parseArrayFile(StringRef bytes) {
  if (bytes.starts_with(StringRef("\x12\x01\0\0\0\0\0\0\0", 9)))
    return parseMxnetParams(bytes);
  if (bytes.size() > 8 && bytes[8] == '{' && bytes[7] == '\0')
    return parseSafetensors(bytes);
  if (bytes.starts_with("PK"))
    return parseNpz(bytes);
  if (bytes.starts_with("version https://git-lfs"))
    return makeError("this is a Git LFS pointer, not the arrays; fetch them with `git lfs pull`");
  if (bytes.starts_with("\x93NUMPY"))
    return makeError("a .npy file has no names; save the arrays with numpy.savez");
  return makeError("this is not a .params, .safetensors or .npz file");
}

Expected<NamedTensors> readArrayFile(StringRef path) {
  Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
  if (!file)
    return file.takeError();
  Expected<NamedTensors> arrays = parseArrayFile((*file)->getBuffer());
  if (!arrays)
    return makeError("{0}: {1}", path, llvm::toString(arrays.takeError()));
  return arrays;
}

Expected<Tensor> makeTensor(DType dtype, ArrayRef<int64_t> shape, StringRef data) {
  if (shape.size() > maxRank || !isValidShape(shape))
    return makeError("the shape {0} is impossible", formatShape(shape));
  auto bytes = static_cast<size_t>(product(shape) * byteSizeOf(dtype));
  if (data.size() != bytes)
    return makeError("{0} {1} needs {2} bytes, but the file has {3}", nameOf(dtype),
                     formatShape(shape), bytes, data.size());
  Tensor tensor(dtype, shape);
  llvm::copy(data, tensor.data());
  if (dtype == DType::Bool)
    return tensor.converted(DType::U8).converted(DType::Bool);
  return tensor;
}

Error addArray(NamedTensors &arrays, StringRef name, Expected<Tensor> tensor) {
  if (!tensor)
    return makeError("array '{0}': {1}", name, llvm::toString(tensor.takeError()));
  if (!arrays.try_emplace(name.str(), *tensor).second)
    return makeError("two arrays are named '{0}'", name);
  return Error::success();
}

} // namespace ingot
