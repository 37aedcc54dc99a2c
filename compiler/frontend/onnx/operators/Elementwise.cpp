// Arithmetic, functions of reals and activations.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Activations.h"
#include "ops/compose/Trigonometry.h"

namespace ingot::onnx {
namespace {

Expr absolute(Expr x) { return apply<AbsOp>(x); }

Expr sign(Expr x) {
  // Zeros and NaN are their own signs.
  Expr belowZero = select(x < 0, -1, apply<StopGradientOp>(x));
  return select(x > 0, 1, belowZero);
}

Expr expandPow(Node &n) {
  if (isFloat(n[0].dtype()))
    return apply<PowOp>(n[0], n[1].cast(n[0].dtype()));
  return power(n[0].cast(DType::F64), n[1].cast(DType::F64)).cast(n[0].dtype());
}

Expr expandMod(Node &n) {
  bool truncates = n.flag("fmod");
  if (!isFloat(n[0].dtype()))
    return truncates ? select(equal(n[1], 0), 0, n[0] - n[0] / n[1] * n[1])
                     : apply<ModOp>(n[0], n[1]);
  Expr remainder = truncates ? odd(n[0], [&](Expr x) { return apply<ModOp>(x, absolute(n[1])); })
                             : apply<ModOp>(n[0], n[1]);
  return select(equal(n[1], 0), NAN, remainder);
}

Expr combineAll(Node &n, ReduceKind kind) {
  SmallVector<Expr> inputs = n.inputs();
  Expr total = inputs[0];
  for (Expr x : llvm::drop_begin(inputs))
    total = combine(kind, total, x);
  return total;
}

/// The upper bound wins where the two cross.
Expr expandClip(Node &n) {
  auto bound = [&](size_t input, StringRef name) {
    return n[input] || n.has(name) ? n.scalar(input, n.real(name)) : Expr();
  };
  Expr least = bound(1, "min"), most = bound(2, "max");
  Expr x = least ? apply<MaxOp>(n[0], least) : n[0];
  return most ? apply<MinOp>(x, most) : x;
}

Expr expandGelu(Node &n) {
  return n.choice("approximate", {"none", "tanh"}) == "none" ? gelu(n[0]) : tanhGelu(n[0]);
}

Expr expandSwish(Node &n) { return swish(n[0], n.real("alpha", 1)); }

Expr expandShrink(Node &n) {
  Expr x = isFloat(n[0].dtype()) ? n[0] : n[0].cast(DType::F64);
  double limit = n.real("lambd", 0.5), bias = n.real("bias");
  Expr above = select(x > limit, x - bias, 0), raised = x + bias;
  return select(x < -limit, raised, above).cast(n[0].dtype());
}

void addFunctions(OperatorTable &table) {
  auto unary = [&](StringRef name, Expr (*function)(Expr)) {
    table.add(name, [=](Node &n) { return function(n[0]); });
  };
  unary("Abs", absolute);
  unary("Atan", apply<AtanOp>);
  unary("Ceil", ceiling);
  unary("Cos", apply<CosOp>);
  unary("Erf", apply<ErfOp>);
  unary("Exp", apply<ExpOp>);
  unary("Expm1", apply<Expm1Op>);
  unary("Floor", apply<FloorOp>);
  unary("Log", apply<LogOp>);
  unary("Log1p", apply<Log1pOp>);
  unary("Neg", apply<NegOp>);
  unary("Reciprocal", [](Expr x) { return 1 / x; });
  unary("Round", roundToEven);
  unary("Sign", sign);
  unary("Sin", apply<SinOp>);
  unary("Sqrt", apply<SqrtOp>);
  auto wide = [&](StringRef name, Expr (*function)(Expr)) {
    table.add(name, [=](Node &n) { return function(n[0].cast(DType::F64)).cast(n[0].dtype()); });
  };
  wide("Acos", arccosine);
  wide("Acosh", inverseHyperbolicCosine);
  wide("Asin", arcsine);
  wide("Asinh", inverseHyperbolicSine);
  wide("Atanh", inverseHyperbolicTangent);
  wide("Cosh", hyperbolicCosine);
  wide("Sinh", hyperbolicSine);
  wide("Tan", tangent);
}

void addActivations(OperatorTable &table) {
  for (StringRef name : {"Elu", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Softplus",
                         "Softsign", "Tanh", "ThresholdedRelu"})
    table.add(name, [=](Node &n) {
      auto given = [&](StringRef key) {
        return n.has(key) ? std::optional(n.real(key)) : std::nullopt;
      };
      return activate(name, n[0], given("alpha"), given("beta"));
    });
  table.add("Celu", [](Node &n) { return elu(n[0], n.real("alpha", 1), n.real("alpha", 1)); });
  table.add("GeGLU", [](Node &n) { return expandGelu(n) * n[1]; });
  table.add("Gelu", expandGelu);
  table.add("HardSwish", [](Node &n) { return n[0] * hardSigmoid(n[0], 1.0 / 6, 0.5); });
  table.add("Mish", [](Node &n) { return mish(n[0]); });
  table.add("PRelu", [](Node &n) { return leakyRelu(n[0], n[1], AtZero::AsAbove); });
  table.add("Selu", [](Node &n) {
    return selu(n[0], n.real("alpha", 1.67326319217681884765625),
                n.real("gamma", 1.05070102214813232421875));
  });
  table.add("Shrink", expandShrink);
  table.add("SwiGLU", [](Node &n) { return expandSwish(n) * n[1]; });
  table.add("Swish", expandSwish);
}

} // namespace

Expr roundToEven(Expr x) {
  Expr below = apply<FloorOp>(x), excess = x - below;
  Expr isOdd = ~equal(apply<FloorOp>(below * 0.5) * 2, below), isAbove = excess > 0.5;
  Expr goesUp = isAbove | (equal(excess, 0.5) & isOdd);
  return select(goesUp, ceiling(x), below);
}

Expr activate(StringRef name, Expr x, std::optional<double> alpha, std::optional<double> beta) {
  static const std::pair<StringRef, Expr (*)(Expr)> plain[] = {{"Relu", apply<ReluOp>},
                                                               {"Sigmoid", apply<SigmoidOp>},
                                                               {"Softplus", apply<SoftplusOp>},
                                                               {"Softsign", apply<SoftsignOp>},
                                                               {"Tanh", apply<TanhOp>}};
  for (auto [known, function] : plain)
    if (name.equals_insensitive(known))
      return function(x);
  if (name.equals_insensitive("Affine"))
    return x * alpha.value_or(1) + beta.value_or(0);
  if (name.equals_insensitive("Elu"))
    return elu(x, alpha.value_or(1));
  if (name.equals_insensitive("HardSigmoid"))
    return hardSigmoid(x, alpha.value_or(0.2F), beta.value_or(0.5));
  if (name.equals_insensitive("LeakyRelu"))
    return leakyRelu(x, alpha.value_or(0.01F), AtZero::AsAbove);
  if (name.equals_insensitive("ScaledTanh"))
    return apply<TanhOp>(x * beta.value_or(1)) * alpha.value_or(1);
  return name.equals_insensitive("ThresholdedRelu") ? select(x > alpha.value_or(1), x, 0) : Expr();
}

void addElementwiseOperators(OperatorTable &table) {
  addFunctions(table);
  addActivations(table);
  table.add("Add", [](Node &n) { return n[0] + n[1]; });
  table.add("Sub", [](Node &n) { return n[0] - n[1]; });
  table.add("Mul", [](Node &n) { return n[0] * n[1]; });
  table.add("Div", [](Node &n) { return n[0] / n[1]; });
  table.add("Pow", expandPow);
  table.add("Mod", expandMod);
  table.add("Sum", [](Node &n) { return combineAll(n, ReduceKind::Sum); });
  table.add("Max", [](Node &n) { return combineAll(n, ReduceKind::Max); });
  table.add("Min", [](Node &n) { return combineAll(n, ReduceKind::Min); });
  table.add("Mean", [](Node &n) {
    return combineAll(n, ReduceKind::Sum) / static_cast<double>(n.data.size());
  });
  table.add("Clip", expandClip);
}

} // namespace ingot::onnx
