#ifndef INGOT_COMPILER_ARTIFACT_WEIGHTS_H
#define INGOT_COMPILER_ARTIFACT_WEIGHTS_H

#include "ops/base/Tensor.h"
#include "ops/dialect/Dialect.h"

#include "mlir/IR/OwningOpRef.h"

namespace ingot {

/// The stored value of an argument, in the type that inference gave the argument.
FailureOr<Tensor> getStoredValue(func::FuncOp function, unsigned argument,
                                 const NamedTensors &source);

/// What the runtime maps: the prepared weights, and the first values of trained weights and state.
class WeightsFile {
public:
  /// Evaluates each plan's @prepare on the `source` weights. What several compute alike is stored
  /// once. A weight that the caller no longer holds is freed after its last use.
  static FailureOr<WeightsFile> prepare(ArrayRef<ModuleOp> plans, NamedTensors source);
  /// The file that suits the same code, from other weights and an earlier file's `recipe`.
  static FailureOr<WeightsFile> prepareAgain(func::FuncOp recipe, NamedTensors source);

  /// The function from the source's weights to the entries, with the file's layout.
  func::FuncOp recipe() const { return *function; }
  /// For an argument of a plan's @main that is a weight or has a stored value.
  int64_t offsetOf(Operation *main, unsigned argument) const {
    return offsets.at({main, argument});
  }
  /// The offset and size of the part that holds all of one device's entries.
  std::pair<int64_t, int64_t> partOf(DeviceAttr device) const;
  int64_t bytes() const { return size; }
  /// A hash of the code that reads the file, and of the weights that it was compiled with.
  uint64_t fingerprint() const { return hash; }
  /// The file's first bytes.
  std::string header() const;
  void write(llvm::raw_ostream &out) const;
  /// Whether `library` has a place for this file, which starts with its header.
  bool fitsInto(StringRef library) const;
  /// Writes `library`, with this file in that place.
  void writeInto(llvm::raw_ostream &out, StringRef library) const;

private:
  struct Entry {
    Tensor tensor;
    Value value;
    DeviceAttr device;
    int64_t offset = 0;
    SmallVector<std::pair<Operation *, unsigned>, 1> arguments;
  };

  mlir::OwningOpRef<func::FuncOp> function;
  /// In the order of the file.
  std::vector<Entry> entries;
  DenseMap<std::pair<Operation *, unsigned>, int64_t> offsets;
  int64_t size = 0;
  uint64_t hash = 0;
};

} // namespace ingot

#endif
