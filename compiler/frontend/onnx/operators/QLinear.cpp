// ONNX Runtime's operators that dequantise their inputs, apply a float operator, and quantise.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Convolution.h"

namespace ingot::onnx {
namespace {

/// The zero point that follows the scale at input `scale`.
Expr readZeroPoint(Node &n, size_t scale, DType type) {
  return n[scale + 1] ? n.scalar(scale + 1) : n.b.constant(type, {}, 0);
}

/// The numbers of the codes at `input`, which their scale and zero point follow.
Expr readNumbers(Node &n, size_t input) {
  Expr scale = n.scalar(input + 1);
  return dequantize(n[input], scale, readZeroPoint(n, input + 1, n[input].dtype()));
}

Expr toCodes(Node &n, Expr numbers, size_t scale, DType type) {
  Expr step = n.scalar(scale);
  return quantize(numbers, step, readZeroPoint(n, scale, type));
}

/// These add the zero point before they round, which moves the ties if it is odd.
template <typename Op>
Results expandArithmetic(Node &n) {
  enum Input : uint8_t { A, B = 3, ResultScale = 6 };
  DType type = n[A].dtype();
  auto inSteps = [&](Input input, bool divides) {
    Expr scale = n.scalar(input + 1);
    scale = divides ? scale / n.scalar(ResultScale) : scale;
    return dequantize(n[input], scale, readZeroPoint(n, input + 1, type));
  };
  Expr lhs = inSteps(A, true), steps = apply<Op>(lhs, inSteps(B, std::is_same_v<Op, AddOp>));
  steps = steps + readZeroPoint(n, ResultScale, type).cast(DType::F32);
  return apply<NearestOp>(steps, n.b.constant(type, {}, 0));
}

/// For one input, whose result has its scale at input 3.
void addUnary(OperatorTable &table, StringRef name, Expr (*compute)(Node &, Expr)) {
  table.add(("com.microsoft.QLinear" + name).str(), [=](Node &n) {
    DType type = n[0].dtype();
    Expr y = compute(n, readNumbers(n, 0));
    return n.ok() ? toCodes(n, y, 3, type) : Results();
  });
}

Expr poolNumbers(Node &n, Expr x) {
  if (!n.hasRank(0, 3, maxRank))
    return x;
  bool isLast = n.flag("channels_last");
  n.data[0] = isLast ? fromChannelsLast(x) : x;
  Results pooled = findOperator(n.kind().drop_front(strlen("QLinear")))->expand(n);
  if (!n.ok())
    return x;
  return isLast ? toChannelsLast(n.b(pooled[0].tensor)) : n.b(pooled[0].tensor);
}

Expr softmaxOfNumbers(Node &n, Expr x) {
  int64_t axis = n.axis(-1);
  return n.b.create<SoftmaxOp>(x, sequence(axis, n.integer("opset") < 13 ? x.rank() : axis + 1),
                               /*logarithm=*/false);
}

Results expandQLinearConcat(Node &n) {
  constexpr size_t first = 2;
  if (!n.require((n.data.size() - first) % 3 == 0 &&
                     llvm::all_of(n.data, [](const Datum &it) { return it.tensor; }),
                 "each tensor needs a scale and a zero point"))
    return {};
  SmallVector<Expr> parts;
  for (size_t input = first; input < n.data.size(); input += 3)
    parts.push_back(readNumbers(n, input));
  Expr joined = n.b.concat(parts, n.resolve(n.integer("axis"), n[first].rank()));
  return toCodes(n, joined, 0, n[first].dtype());
}

Results expandQLinearWhere(Node &n) {
  Expr onTrue = readNumbers(n, 1);
  return toCodes(n, select(n[0], onTrue, readNumbers(n, 4)), 7, n[1].dtype());
}

} // namespace

void addQLinearOperators(OperatorTable &table) {
  table.add("com.microsoft.QLinearAdd", expandArithmetic<AddOp>);
  table.add("com.microsoft.QLinearMul", expandArithmetic<MulOp>);
  table.add("com.microsoft.QLinearConcat", expandQLinearConcat);
  table.add("com.microsoft.QLinearWhere", expandQLinearWhere);
  addUnary(table, "Sigmoid", [](Node &, Expr x) { return apply<SigmoidOp>(x); });
  addUnary(table, "LeakyRelu", [](Node &n, Expr x) {
    return activate("LeakyRelu", x, n.real("alpha", 0.01F), std::nullopt);
  });
  addUnary(table, "Softmax", softmaxOfNumbers);
  addUnary(table, "AveragePool", poolNumbers);
  addUnary(table, "GlobalAveragePool", poolNumbers);
}

} // namespace ingot::onnx
