#ifndef INGOT_COMPILER_ARTIFACT_WEIGHTS_H
#define INGOT_COMPILER_ARTIFACT_WEIGHTS_H

#include "ops/Dialect.h"
#include "ops/Tensor.h"

namespace ingot {

/// The stored value of an argument, in the type that inference gave the argument.
FailureOr<Tensor> getStoredValue(func::FuncOp function, unsigned argument,
                                 const NamedTensors &source);

/// What the runtime maps: the prepared weights, and the first values of trained weights and state.
class WeightsFile {
public:
  /// Evaluates @prepare on the `source` weights.
  static FailureOr<WeightsFile> prepare(ModuleOp planned, const NamedTensors &source);

  /// For an argument of @main that is a weight or has a stored value.
  int64_t offsetOf(unsigned argument) const { return entries.find(argument)->second.offset; }
  /// The offset and size of the part that holds all of one device's entries.
  std::pair<int64_t, int64_t> partOf(DeviceAttr device) const;
  int64_t bytes() const { return size; }
  /// A hash of the weights and of the code that reads them.
  uint64_t fingerprint() const { return hash; }
  void write(llvm::raw_ostream &out) const;

private:
  struct Entry {
    Tensor tensor;
    DeviceAttr device;
    int64_t offset = 0;
  };

  /// By argument, in the order of the file.
  llvm::MapVector<unsigned, Entry> entries;
  int64_t size = 0;
  uint64_t hash = 0;
};

} // namespace ingot

#endif
