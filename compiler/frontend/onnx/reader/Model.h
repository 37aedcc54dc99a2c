// ONNX files. docs/onnx.md says what is read, and how.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_MODEL_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_MODEL_H

#include "compiler/frontend/common/Import.h"
#include "compiler/io/ArrayFile.h"
#include "compiler/io/Json.h"

#include <set>

namespace ingot::onnx {

/// A model begins with the tag of its `ir_version`, as a safetensors file may by chance.
inline bool isModel(StringRef bytes) { return bytes.starts_with("\x08") && !isArrayFile(bytes); }

struct LightModel {
  std::string bytes;
  /// The tensors that it still holds, named after their values.
  NamedTensors literals;
  /// The files of its external data.
  std::set<std::string> dataFiles;
  /// The names of the initializers that have become weights.
  std::set<std::string> initializers;
  /// A hash of its nodes and their connections, which no value or name of a node changes.
  std::string digest;
};

/// Adds the tensors of the model in `file` to `weights`, and returns the model without them, which
/// is quick to read again for each set of shapes. A name that `weights` has already keeps its
/// value.
///
/// Scalars and short lists of integers stay in the model as literals, unless `weights` or
/// `trained` names them. External data is looked for in the folder of `path`.
Expected<LightModel> separateWeights(std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
                                     NamedTensors &weights, ArrayRef<std::string> trained = {});

/// The name, type and shape of each input and output, as ONNX Runtime spells them.
Expected<Json> describeSignature(llvm::MemoryBuffer &file);

/// Those of the inputs and initializers of what `separateWeights` gave.
std::set<std::string> listDeclaredNames(StringRef bytes);

/// Takes what `separateWeights` gave. Null after a diagnostic.
mlir::OwningOpRef<ModuleOp> importModel(MLIRContext *context, StringRef bytes,
                                        const ImportOptions &options);

} // namespace ingot::onnx

#endif
