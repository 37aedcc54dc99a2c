#include "compiler/train/Initializer.h"

#include "compiler/train/Random.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"

namespace ingot {

/// `weight` as the convolution that reads it has it: [taps..., channels, features].
static std::optional<Shape> findFilterShape(Value weight) {
  for (OpOperand &use : weight.getUses()) {
    Operation *reader = use.getOwner();
    if (isa<ConvOp, ConvTransposeOp>(reader) && use.getOperandNumber() == 1)
      return Shape(shapeOf(weight));
    if (isa<TransposeOp, ReshapeOp, CastOp>(reader))
      if (std::optional<Shape> shape = findFilterShape(reader->getResult(0)))
        return shape;
  }
  return std::nullopt;
}

static double findBound(Value weight) {
  // A vector, such as all of an RNN's parameters, says nothing of its layers' widths.
  constexpr double boundOfVectors = 0.07;
  std::optional<Shape> filter = findFilterShape(weight);
  ArrayRef<int64_t> shape = filter ? ArrayRef(*filter) : shapeOf(weight);
  if (shape.size() < 2)
    return boundOfVectors;
  int64_t fans =
      (shape.back() + shape[shape.size() - 2]) * (filter ? product(shape.drop_back(2)) : 1);
  return std::sqrt(6 / static_cast<double>(fans));
}

Tensor initializeWeight(BlockArgument weight, uint64_t seed) {
  StringRef name = Port::ofArgument(weight).name();
  auto endsWithAny = [&](std::initializer_list<StringRef> endings) {
    return llvm::any_of(endings, [&](StringRef ending) { return name.ends_with(ending); });
  };
  Tensor value(weight.getType());
  if (endsWithAny({"bias", "beta", "mean"}))
    return value;
  // PyTorch calls a norm's scale its weight.
  bool isScale = endsWithAny({"gamma", "scale", "var"}) ||
                 (value.shape().size() == 1 && name.ends_with(".weight"));
  double bound = findBound(weight);
  std::mt19937_64 generator(deriveSeed(seed, "weight " + name));
  for (int64_t i = 0, count = value.size(); i < count; ++i)
    value.setReal(i, isScale ? 1 : bound * drawUniform(generator));
  return value;
}

} // namespace ingot
