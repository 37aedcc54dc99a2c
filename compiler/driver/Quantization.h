// What `--weights int8` and `int4` cost a model.

#ifndef INGOT_COMPILER_DRIVER_QUANTIZATION_H
#define INGOT_COMPILER_DRIVER_QUANTIZATION_H

#include "ops/base/Tensor.h"
#include "ops/dialect/Dialect.h"

namespace ingot {

/// The root of the squared error over that of the squared values.
class RelativeError {
public:
  void add(double actual, double expected) {
    errors += (actual - expected) * (actual - expected);
    values += expected * expected;
  }
  void add(const RelativeError &other) {
    errors += other.errors;
    values += other.values;
  }
  double percent() const { return errors == 0 ? 0 : 100 * std::sqrt(errors / values); }

private:
  double errors = 0, values = 0;
};

/// A note for the user on how far the codes are from the weights.
FailureOr<std::string> describeWeightErrors(func::FuncOp main, const NamedTensors &weights);

/// Makes `main` the float graph again. Returns whether it was not.
bool undoQuantization(func::FuncOp main);

/// Gives `ingot.has_safe_pairs` to each product of bytes for whose weights it holds.
LogicalResult markSafePairs(ArrayRef<ModuleOp> variants, const NamedTensors &weights);

} // namespace ingot

#endif
