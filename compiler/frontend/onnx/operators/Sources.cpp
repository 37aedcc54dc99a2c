// Operators that make tensors: constants, patterns and random numbers.

#include "compiler/frontend/onnx/reader/Constants.h"
#include "compiler/frontend/onnx/reader/Operators.h"

#include <numbers>

namespace ingot::onnx {
namespace {

Results expandConstant(Node &n) {
  if (n.has("value"))
    return n.tensor("value");
  if (n.has("value_float"))
    return n.b.constant(DType::F32, {}, n.real("value_float"));
  if (n.has("value_floats"))
    return literal(n.b, DType::F32, n.reals("value_floats"));
  if (n.has("value_int"))
    return buildIntegers(n.b, n.integer("value_int")).reshape({});
  n.require(n.has("value_ints"), "text is not supported");
  return buildIntegers(n.b, n.exactIntegers("value_ints"));
}

Results expandConstantOfShape(Node &n) {
  Shape shape = n.constantIntegers(0);
  return n.has("value") ? n.tensor("value").reshape({}).broadcast(shape)
                        : n.b.constant(DType::F32, shape, 0);
}

/// How many steps of `delta` lie from `start` to before `limit`.
double countSteps(const Tensor &start, const Tensor &limit, const Tensor &delta) {
  if (isFloat(start.dtype()))
    return std::max(std::ceil((limit.real(0) - start.real(0)) / delta.real(0)), 0.0);
  auto wide = [](const Tensor &x) { return llvm::APInt(128, x.integer(0), /*isSigned=*/true); };
  llvm::APInt count = llvm::APIntOps::RoundingSDiv(wide(limit) - wide(start), wide(delta),
                                                   llvm::APInt::Rounding::UP);
  return std::max(count.signedRoundToDouble(), 0.0);
}

Results expandRange(Node &n) {
  SmallVector<Tensor> numbers;
  for (auto [input, name] : llvm::enumerate(std::array{"start", "limit", "delta"}))
    if (std::optional<Tensor> known = n.constant(n.scalar(input), Twine("its ") + name))
      numbers.push_back(known->converted(n[0].dtype()));
  if (!n.ok() || !n.require(numbers[2].real(0) != 0, "it would never reach its limit"))
    return {};
  double count = countSteps(numbers[0], numbers[1], numbers[2]);
  if (!n.require(count <= maxElements, "it would never reach its limit"))
    return {};
  DType type = n[0].dtype(), wide = isFloat(type) ? DType::F64 : DType::I64;
  Expr steps = n.b.iota(static_cast<int64_t>(count)).cast(wide);
  steps = steps * buildLiteral(n.b, numbers[2].converted(wide));
  return (steps + n.scalar(0).cast(wide)).cast(type);
}

Results expandEyeLike(Node &n) {
  if (!n.hasRank(0, 2))
    return {};
  Expr row = positions(n.b, n[0].shape()[0], 0, 2);
  return equal(positions(n.b, n[0].shape()[1], 1, 2) - row, static_cast<double>(n.integer("k")))
      .cast(n.dtype("dtype", n[0].dtype()));
}

/// An index out of range gives a row that is all off.
Results expandOneHot(Node &n) {
  int64_t depth = n.constantInteger(1), rank = n[0].rank() + 1,
          axis = n.resolve(n.integer("axis", -1), rank);
  if (!n.hasShape(2, 2))
    return {};
  Expr index = n[0].cast(DType::I64);
  if (n.opset >= 11)
    index = select(index < 0, index + static_cast<double>(depth), index);
  index = insertAxis(index, axis);
  Expr isOn = equal(index, positions(n.b, depth, axis, rank)), on = unstack(n[2], 0, 1);
  return select(isOn, on, unstack(n[2], 0, 0));
}

Expr drawUniform(Node &n, ArrayRef<int64_t> shape) {
  return n.random(shape) * (n.real("high", 1) - n.real("low")) + n.real("low");
}

/// Box and Muller's transform.
Expr drawNormal(Node &n, ArrayRef<int64_t> shape) {
  Expr radius = apply<SqrtOp>(apply<Log1pOp>(-n.random(shape)) * -2);
  return radius * apply<CosOp>(n.random(shape) * (2 * std::numbers::pi)) * n.real("scale", 1) +
         n.real("mean");
}

Results expandDropout(Node &n) {
  std::optional<Tensor> mode = n[2] ? n.constant(n.scalar(2), "training_mode") : std::nullopt;
  Expr ratio = n[1] ? n.scalar(1).cast(DType::F32) : n.b.constant(DType::F32, {}, 0.5);
  std::optional<Tensor> rate =
      mode && mode->integer(0) != 0 ? n.constant(ratio, "ratio") : std::nullopt;
  if (!rate || rate->real(0) == 0)
    return {n[0], n.b.constant(n.opset >= 10 ? DType::Bool : n[0].dtype(), n[0].shape(), 1)};
  n.require(rate->real(0) > 0 && rate->real(0) < 1, "the ratio must be from 0 to below 1");
  Expr kept = n.random(n[0].shape()) >= rate->real(0);
  return {select(kept, n[0].widened() * (1 / (1 - rate->real(0))), 0).cast(n[0].dtype()), kept};
}

} // namespace

void addSourceOperators(OperatorTable &table) {
  table.add("Constant", expandConstant);
  table.add("ConstantOfShape", expandConstantOfShape);
  table.add("Range", expandRange);
  table.add("EyeLike", expandEyeLike);
  table.add("OneHot", expandOneHot);
  table.add("Dropout", expandDropout);
  auto random = [&](const std::string &name, Expr (*draw)(Node &, ArrayRef<int64_t>)) {
    table.add(name, [=](Node &n) { return draw(n, n.integers("shape")).cast(n.dtype("dtype")); });
    table.add(name + "Like",
              [=](Node &n) { return draw(n, n[0].shape()).cast(n.dtype("dtype", n[0].dtype())); });
  };
  random("RandomUniform", drawUniform);
  random("RandomNormal", drawNormal);
}

} // namespace ingot::onnx
