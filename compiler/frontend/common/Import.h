// What the caller tells a frontend.

#ifndef INGOT_COMPILER_FRONTEND_COMMON_IMPORT_H
#define INGOT_COMPILER_FRONTEND_COMMON_IMPORT_H

#include "ops/base/Size.h"
#include "ops/base/Tensor.h"

#include "mlir/IR/OwningOpRef.h"

namespace ingot {

struct Variable;

struct ImportOptions {
  /// By variable name. A variable with a shape here is an input, even if it has a stored value.
  std::map<std::string, Sizes> shapes;
  std::map<std::string, DType> dtypes;
  /// The sizes of named dimensions.
  std::map<std::string, Size> dimensions;
  /// If not empty, these nodes' values are the outputs in place of the graph's own.
  std::vector<std::string> outputs;
  /// Sample inputs: they give shapes and types as above, and may have other names too.
  const NamedTensors *samples = nullptr;
  /// By variable name. If null, every variable is an input.
  const NamedTensors *weights = nullptr;
  bool training = false;
  /// For gradients, a GPU or Ingot JSON, which have no loops and no branches.
  bool writesOutLoops = false;
  /// By node, the bounds on sizes and steps that the data decides. The empty name stands for every
  /// node that the graph gives no bound.
  std::map<std::string, int64_t> limits;
  /// By operator, the text of the file that `--define` names.
  std::map<std::string, std::string> definitions;
  /// Keeps what only the gradients of loss heads read.
  bool keepsLabels = false;
  /// Keeps these variables even if no head depends on them.
  std::vector<std::string> differentiated;
  /// The groups that have a device. A format without groups takes them as prefixes of node names.
  std::vector<std::string> groups;
  /// If not 0, the graph is imported only for the proof that `ops/compose/BatchProbe.h` describes.
  int64_t probedBatch = 0;
  /// Whether `--state` names this input; may be null.
  std::function<bool(StringRef)> isState;
  /// Told of each variable that the file gives no value itself.
  std::function<void(const Variable &)> onVariable;
  /// Told of each weight whose value decides a shape or a setting.
  std::function<void(StringRef name)> onValueRead;
};

/// The most nodes and variables that a graph may have.
constexpr size_t maxNodes = 1'000'000;
/// The most inputs, and the most outputs, of a node.
constexpr size_t maxNodePorts = 1 << 16;

} // namespace ingot

#endif
