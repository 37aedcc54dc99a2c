// Operators that make tensors: constants, patterns and random numbers.

#include "compiler/frontend/eager/Constants.h"
#include "compiler/frontend/eager/Range.h"
#include "compiler/frontend/onnx/reader/Operators.h"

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
  Sizes shape = n.inputShape(0);
  if (!n.has("value"))
    return n.b.constant(DType::F32, shape, 0);
  Datum value = n.tensor("value");
  return Datum(n.b(value.tensor).reshape({}).broadcast(shape), value.narrow);
}

Results expandEyeLike(Node &n) {
  if (!n.hasRank(0, 2))
    return {};
  Expr row = positions(n.b, n[0].sizes()[0], 0, 2);
  return equal(positions(n.b, n[0].sizes()[1], 1, 2) - row, static_cast<double>(n.integer("k")))
      .cast(n.dtype("dtype", n[0].dtype()));
}

/// An index out of range gives a row that is all off.
Results expandOneHot(Node &n) {
  Size depth = n.inputSize(1);
  int64_t rank = n[0].rank() + 1, axis = n.resolve(n.integer("axis", -1), rank);
  if (!n.hasShape(2, 2))
    return {};
  Expr index = n[0].cast(DType::I64);
  if (n.opset >= 11)
    index = select(index < 0, index + index.filled(depth), index);
  index = insertAxis(index, axis);
  Expr isOn = equal(index, positions(n.b, depth, axis, rank)), on = unstack(n[2], 0, 1);
  return select(isOn, on, unstack(n[2], 0, 0));
}

Expr drawUniform(Node &n, const Sizes &shape) {
  return n.random(shape) * (n.real("high", 1) - n.real("low")) + n.real("low");
}

Expr drawNormal(Node &n, const Sizes &shape) {
  Expr first = n.random(shape);
  return toNormal(first, n.random(shape)) * n.real("scale", 1) + n.real("mean");
}

Results expandDropout(Node &n) {
  std::optional<Tensor> mode = n[2] ? n.constant(n.scalar(2), "training_mode") : std::nullopt;
  Expr ratio = n[1] ? n.scalar(1).cast(DType::F32) : n.b.constant(DType::F32, {}, 0.5);
  std::optional<Tensor> rate =
      mode && mode->integer(0) != 0 ? n.constant(ratio, "ratio") : std::nullopt;
  if (!rate || rate->real(0) == 0)
    return {n[0], n.b.constant(n.opset >= 10 ? DType::Bool : n[0].dtype(), n[0].sizes(), 1)};
  n.require(rate->real(0) > 0 && rate->real(0) < 1, "the ratio must be from 0 to below 1");
  Expr kept = n.random(n[0].sizes()) >= rate->real(0);
  return {select(kept, n[0].widened() * (1 / (1 - rate->real(0))), 0).cast(n[0].dtype()), kept};
}

} // namespace

void addSourceOperators(OperatorTable &table) {
  table.add("Constant", expandConstant);
  table.add("ConstantOfShape", expandConstantOfShape);
  table.add("Range", [](Node &n) {
    Expr start = n.scalar(0), limit = n.scalar(1);
    return buildRange(n, start, limit, n.scalar(2));
  });
  table.add("EyeLike", expandEyeLike);
  table.add("OneHot", expandOneHot);
  table.add("Dropout", expandDropout);
  auto random = [&](const std::string &name, Expr (*draw)(Node &, const Sizes &)) {
    table.add(name, [=](Node &n) { return draw(n, n.integers("shape")).cast(n.dtype("dtype")); });
    table.add(name + "Like",
              [=](Node &n) { return draw(n, n[0].sizes()).cast(n.dtype("dtype", n[0].dtype())); });
  };
  random("RandomUniform", drawUniform);
  random("RandomNormal", drawNormal);
}

} // namespace ingot::onnx
