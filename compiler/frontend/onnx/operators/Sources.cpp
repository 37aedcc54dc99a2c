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
  Sizes shape = n.inputShape(0);
  if (!n.has("value"))
    return n.b.constant(DType::F32, shape, 0);
  Datum value = n.tensor("value");
  return Datum(n.b(value.tensor).reshape({}).broadcast(shape), value.narrow);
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

/// The length of a range that the data decides.
Size measureRange(Node &n, Expr start, Expr limit, Expr delta) {
  auto isLiteral = [&](Expr x, double number) {
    std::optional<Tensor> known = n.known(x);
    return known && known->real(0) == number;
  };
  Expr length = isLiteral(start, 0) ? limit : limit - start;
  if (!isLiteral(delta, 1)) {
    length = n.expect(length, ~equal(delta, 0), "it would never reach its limit");
    if (isFloat(delta.dtype())) {
      length = length / delta;
    } else {
      Expr stride = apply<MaxOp>(apply<AbsOp>(delta), 1);
      length = (select(delta < 0, -length, length) + (stride - 1)) / stride;
    }
  }
  length = isFloat(length.dtype()) ? ceiling(length).cast(DType::I64) : length;
  if (std::optional<Size> known = n.findSize(length, 0))
    return *known;
  return n.measure(n.findIntervalOf(length, 0).least >= 0 ? length : apply<MaxOp>(length, 0), 0, {},
                   "its length");
}

/// Of a start, a limit or a step that follows from sizes which vary, or from the data.
Results expandVaryingRange(Node &n) {
  DType type = n[0].dtype(), wide = isFloat(type) ? DType::F64 : DType::I64;
  Expr start = n.scalar(0).cast(wide), delta = n.scalar(2).cast(wide);
  Sizes count;
  if (llvm::any_of(n.inputs(), [&](Expr x) { return n.followsData(x); })) {
    count = measureRange(n, start, n.scalar(1).cast(wide), delta);
  } else if (isFloat(type)) {
    count = n.sizesIn(ceiling((n.scalar(1).cast(wide) - start) / delta), "its length");
  } else {
    Size distance = n.inputSize(1) - n.inputSize(0), step = n.inputSize(2);
    int64_t sign = step.max() < 0 ? -1 : 1;
    n.requireAtMost(1, step * sign, "it would never reach its limit");
    count = ceilDiv(distance * sign, maxOf(step * sign, 1));
  }
  if (!n.ok())
    return {};
  return (n.b.iota(maxOf(count[0], 0)).cast(wide) * delta + start).cast(type);
}

Results expandRange(Node &n) {
  if (llvm::any_of(n.inputs(),
                   [&](Expr x) { return n.followsVaryingSizes(x) || n.followsData(x); }))
    return expandVaryingRange(n);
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

/// Box and Muller's transform.
Expr drawNormal(Node &n, const Sizes &shape) {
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
    return {n[0], n.b.constant(n.opset >= 10 ? DType::Bool : n[0].dtype(), n[0].sizes(), 1)};
  n.require(rate->real(0) > 0 && rate->real(0) < 1, "the ratio must be from 0 to below 1");
  Expr kept = n.random(n[0].sizes()) >= rate->real(0);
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
  auto random = [&](const std::string &name, Expr (*draw)(Node &, const Sizes &)) {
    table.add(name, [=](Node &n) { return draw(n, n.integers("shape")).cast(n.dtype("dtype")); });
    table.add(name + "Like",
              [=](Node &n) { return draw(n, n[0].sizes()).cast(n.dtype("dtype", n[0].dtype())); });
  };
  random("RandomUniform", drawUniform);
  random("RandomNormal", drawNormal);
}

} // namespace ingot::onnx
