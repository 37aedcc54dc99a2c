// The sizes at which a check or a benchmark runs a graph that has ranges.

#ifndef INGOT_COMPILER_HOST_SIZETRIALS_H
#define INGOT_COMPILER_HOST_SIZETRIALS_H

#include "ops/base/Tensor.h"
#include "ops/dialect/Requirements.h"

namespace ingot {

/// The dimensions that `inputs` have, whether or not they are in range.
DimensionValues readDimensions(func::FuncOp main, const NamedTensors &inputs);
/// Whether `inputs` have shapes that `main` takes as they are.
bool takesInputs(func::FuncOp main, const NamedTensors &inputs);

/// `stated`, and for the other dimensions typical values that meet the requirements if any do.
DimensionValues completeDimensions(func::FuncOp main, const DimensionValues &stated);

struct SizeTrials {
  /// The cheapest comes first. Each meets the requirements.
  std::vector<DimensionValues> chosen;
  /// The greatest sizes, if the interpreter would take too long on them.
  std::optional<DimensionValues> skipped;
};

/// The bounds, and sizes around the widths of vectors and tiles. Without ranges, there is one.
SizeTrials listSizeTrials(func::FuncOp main);

/// As in `batch = 2, length = 17`.
std::string formatDimensions(const DimensionValues &values);

} // namespace ingot

#endif
