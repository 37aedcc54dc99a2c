// The values that are known while a graph is being imported.
#ifndef INGOT_COMPILER_FRONTEND_EAGER_CONSTANTS_H
#define INGOT_COMPILER_FRONTEND_EAGER_CONSTANTS_H

#include "compiler/frontend/eager/Elements.h"
#include "ops/base/Expr.h"

namespace ingot {

/// Shape arithmetic is built as ordinary ops. This interprets them when a node asks for a value,
/// after which most are dead. Where sizes vary, `Elements` stands in for the interpreter.
class Constants {
public:
  /// What a value follows from, from the most to the least certain. A counter is a weight of
  /// evenly spaced integers, such as the positions 0, 1, 2 and so on.
  enum class Source : uint8_t { Literals, Counters, Arguments, Data };

  /// The most elements that are worked out one by one.
  static constexpr int64_t mostNumbers = 256;

  Constants();
  Constants(const Constants &) = delete;
  Constants &operator=(const Constants &) = delete;

  /// Offers the value of an argument to nodes that cannot do without.
  void addArgument(BlockArgument argument, const Tensor &value, bool isWeight);

  /// None unless `value` follows from no worse than `allowed`, by way of small tensors.
  std::optional<Tensor> evaluate(Value value, Source allowed);
  /// The one number in all of `value`, if that is a weight. Other weights do not count as read.
  std::optional<double> findUniformWeight(Value value);
  /// Whether a size that varies, and no data, has a part in `value`.
  bool followsVaryingSizes(Value value, Source allowed);
  bool followsData(Value value);
  /// The elements of such a value. None if they are many, or if their number varies.
  std::optional<SmallVector<Number, 0>> listNumbers(Value value);

  /// For what else there is to know of such a value.
  Elements elements;

  /// Told of each argument whose value `evaluate` takes.
  std::function<void(Value)> onArgumentRead;
  /// If not 0, a value is known only if `BatchProof.h` proves what it is for every batch.
  int64_t probedBatch = 0;

private:
  struct Origin {
    Source source = Source::Data;
    bool varies = false;
  };

  Origin originOf(Value value);
  bool isProved(Value value);
  std::optional<Tensor> compute(Value value);
  /// Null unless it is known already.
  const Tensor *read(Value value);

  DenseMap<Value, Origin> origins;
  DenseMap<Value, Tensor> values;
  DenseMap<Value, bool> proved;
  DenseSet<Value> weights;
};

/// `tensor` as constants, joined if they differ.
Expr buildLiteral(ExprBuilder &b, const Tensor &tensor);
/// A vector of i64.
Expr buildIntegers(ExprBuilder &b, const Sizes &numbers);

} // namespace ingot

#endif
