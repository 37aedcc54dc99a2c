// Settles the sizes of a model's inputs, from the file and from the options.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_INPUTSIZES_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_INPUTSIZES_H

#include "compiler/frontend/common/GraphBuilder.h"
#include "compiler/frontend/onnx/reader/Protos.h"

namespace ingot::onnx {

class InputSizes {
public:
  InputSizes(const GraphProto &graph, GraphBuilder &builder, const ImportOptions &options);

  /// Whether the input has a shape or a sample in the options.
  bool isGiven(const std::string &input) const;
  /// `stored` is the input's value, if it has one. Sizes that lack a flag are 1 for now.
  FailureOr<Sizes> find(const ValueInfoProto &input, const Tensor *stored);
  /// Fails, with the flags to add, if there were such sizes.
  LogicalResult reportUnbound();

private:
  void bindDimensions();
  /// None unless it is one, and all the names in it are bound.
  std::optional<Size> evaluate(StringRef formula) const;
  /// What the options make of an axis that the file leaves open.
  std::optional<Size> findOpenSize(const ValueInfoProto &input, int axis);
  LogicalResult checkGiven(const ValueInfoProto &input, const Sizes &given);
  void askFor(const std::string &name);
  void addMissingFlag(StringRef flag, StringRef value);

  const GraphProto &graph;
  GraphBuilder &builder;
  const ImportOptions &options;
  /// By the names in the file.
  std::map<std::string, Size> dimensions;
  /// The dimensions whose values a run can read off an axis.
  std::set<std::string> observable;
  SmallVector<std::string> missingFlags;
  /// Formulas that are asked for only if nothing else is.
  SmallVector<std::string> postponed;
};

} // namespace ingot::onnx

#endif
