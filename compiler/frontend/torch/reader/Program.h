// The `.pt2` files of `torch.export`. docs/pytorch-files.md says what is read, and how.

#ifndef INGOT_COMPILER_FRONTEND_TORCH_READER_PROGRAM_H
#define INGOT_COMPILER_FRONTEND_TORCH_READER_PROGRAM_H

#include "compiler/frontend/common/Import.h"
#include "compiler/io/Json.h"

#include <set>

namespace ingot::torch {

/// Whether `bytes` are a zip file that `torch.export.save` has written, or the start of one.
bool isArchive(StringRef bytes);

struct LightProgram {
  /// JSON, which is quick to read again for each set of shapes.
  std::string text;
  /// The names of its parameters, buffers and constants.
  std::set<std::string> weights;
};

/// Adds the tensors of an archive to `weights`, and returns its program. A name that `weights` has
/// already keeps its value. Tied weights go by one of their names. No pickle is read.
Expected<LightProgram> separateWeights(StringRef bytes, NamedTensors &weights);

// These take what that gave.
inline bool isProgram(const Json &file) { return file.contains("graph_module"); }
std::set<std::string> listDeclaredNames(const Json &program);
/// Null after a diagnostic.
mlir::OwningOpRef<ModuleOp> importProgram(MLIRContext *context, const Json &program,
                                          const ImportOptions &options);

/// `torch.ops.aten.add.default` and `aten::add` both give `aten.add`.
std::string shortenTarget(StringRef target);
/// For a name like that, or one without `aten.`.
bool isSupported(StringRef name);
std::set<std::string> listSupported();
StringRef explainAbsence(StringRef name);

} // namespace ingot::torch

#endif
