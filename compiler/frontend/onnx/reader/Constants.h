// The values that are known while a graph is being imported.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_CONSTANTS_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_CONSTANTS_H

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"

namespace ingot::onnx {

/// Shape arithmetic is built as ordinary ops. This interprets them when a node asks for a value,
/// after which most are dead.
class Constants {
public:
  /// What a value follows from, from the most to the least certain.
  enum class Source : uint8_t { Literals, Arguments, Data };

  /// Offers the value of an argument to nodes that cannot do without.
  void addArgument(Value argument, const Tensor &value) {
    sources[argument] = Source::Arguments;
    values[argument] = value;
  }

  /// None unless `value` follows from no worse than `allowed`, by way of small tensors.
  std::optional<Tensor> evaluate(Value value, Source allowed);

  /// Told of each argument whose value `evaluate` takes.
  std::function<void(Value)> onArgumentRead;
  /// If not 0, a value is known only if `BatchProof.h` proves what it is for every batch.
  int64_t probedBatch = 0;

private:
  Source sourceOf(Value value);
  bool isProved(Value value);
  std::optional<Tensor> compute(Value value);
  /// Null unless it is known already.
  const Tensor *read(Value value);

  DenseMap<Value, Source> sources;
  DenseMap<Value, Tensor> values;
  DenseMap<Value, bool> proved;
};

/// `tensor` as constants, joined if they differ.
Expr buildLiteral(ExprBuilder &b, const Tensor &tensor);
Expr buildIntegers(ExprBuilder &b, ArrayRef<int64_t> numbers);

} // namespace ingot::onnx

#endif
