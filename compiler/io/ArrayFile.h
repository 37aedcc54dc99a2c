// Files of named arrays: weights, inputs and outputs.

#ifndef INGOT_COMPILER_IO_ARRAYFILE_H
#define INGOT_COMPILER_IO_ARRAYFILE_H

#include "ops/base/Tensor.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ingot {

/// The error for an array whose element type Ingot lacks.
struct UnsupportedType : llvm::ErrorInfo<UnsupportedType, llvm::StringError> {
  explicit UnsupportedType(const Twine &name)
      : ErrorInfo(llvm::inconvertibleErrorCode(), "element type " + name + " is not supported") {}
  static inline char ID; // NOLINT(readability-identifier-naming): LLVM asks for it by this name.
};

/// Such arrays by name, each with its error's message. They matter only if something reads them.
using SkippedArrays = std::map<std::string, std::string>;
/// Fails if one of those that the file at `path` has is read.
Error refuseSkipped(StringRef path, const SkippedArrays &skipped,
                    function_ref<bool(const std::string &name)> isRead);

/// Reads MXNet `.params`, safetensors or `.npz`, whichever the content is.
Expected<NamedTensors> readArrayFile(StringRef path, SkippedArrays &skipped);
Expected<NamedTensors> parseArrayFile(StringRef bytes, SkippedArrays &skipped);
bool isArrayFile(StringRef bytes);
/// What Git leaves in place of a large file that it has not fetched.
inline bool isLfsPointer(StringRef bytes) { return bytes.starts_with("version https://git-lfs"); }

Expected<NamedTensors> parseMxnetParams(StringRef bytes);
using Metadata = std::map<std::string, std::string>;
Expected<NamedTensors> parseSafetensors(StringRef bytes, Metadata &metadata,
                                        SkippedArrays *skipped = nullptr);
Expected<NamedTensors> parseNpz(StringRef bytes, SkippedArrays &skipped);
Expected<Tensor> parseNpy(StringRef bytes);

/// Replaces `path` only once the whole file is written. NumPy has no bf16, so that becomes f32.
Error writeNpz(StringRef path, const NamedTensors &arrays);

void writeSafetensors(llvm::raw_ostream &out, const NamedTensors &arrays,
                      const Metadata &metadata = {});
/// As MXNet 1.9.1 saves them. The names get no `arg:` or `aux:` here.
void writeMxnetParams(llvm::raw_ostream &out, const NamedTensors &arrays);

/// A tensor with a copy of `data`, which must be exactly as long as the shape says.
Expected<Tensor> makeTensor(DType dtype, ArrayRef<int64_t> shape, StringRef data);
/// Like the above, but the tensor keeps `data` in place of a copy where it can.
Expected<Tensor> makeTensor(DType dtype, ArrayRef<int64_t> shape,
                            const std::shared_ptr<llvm::WritableMemoryBuffer> &data);
/// Fails if the name is taken. Without `skipped`, an unsupported type fails too.
Error addArray(NamedTensors &arrays, StringRef name, Expected<Tensor> tensor,
               SkippedArrays *skipped = nullptr);

} // namespace ingot

#endif
