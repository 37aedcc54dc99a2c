// Arithmetic, functions of reals and activations.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Activations.h"
#include "ops/compose/Trigonometry.h"

#include <cfloat>

namespace ingot::onnx {
namespace {

Expr absolute(Expr x) { return apply<AbsOp>(x); }

/// Whether `x` is known, and is one number that `type` holds exactly.
bool fitsExactly(Node &n, Expr x, DType type) {
  std::optional<Tensor> known = x.count() == 1 ? n.known(x) : std::nullopt;
  return known && llvm::isInt<53>(known->integer(0)) &&
         known->converted(type).real(0) == known->real(0);
}

/// Neither operand is rounded to the other's type.
Expr expandPow(Node &n) {
  DType type = n[0].dtype();
  Expr base = n[0].widened(), exponent = n[1].widened();
  if (isFloat(type)) {
    if (byteSizeOf(exponent.dtype()) > 2 && exponent.dtype() != DType::F32 &&
        !fitsExactly(n, exponent, base.dtype()))
      base = base.cast(DType::F64);
    return power(base, exponent.cast(base.dtype())).cast(type);
  }
  Expr exact = power(base.cast(DType::I64), exponent.cast(DType::I64)).cast(type);
  if (!isFloat(exponent.dtype()) || fitsExactly(n, exponent, DType::I64))
    return exact;
  Expr real = power(base.cast(DType::F64), exponent.cast(DType::F64)).cast(type);
  return select(equal(apply<FloorOp>(exponent), exponent), exact, real);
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
    // While the bounds were attributes, they were float32's largest numbers by default.
    return n[input] || n.opset < 11 ? n.scalar(input, n.real(name, input == 1 ? -FLT_MAX : FLT_MAX))
                                    : Expr();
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
  double limit = n.real("lambd", 0.5), bias = n.real("bias");
  Expr real = isFloat(n[0].dtype()) ? n[0] : n[0].cast(DType::F64), x = real;
  if (!isFloat(n[0].dtype()) && bias == std::floor(bias))
    x = n[0].cast(DType::I64);
  Expr isAbove = real > limit, above = select(isAbove, x - bias, 0), raised = x + bias;
  return select(real < -limit, raised, above).cast(n[0].dtype());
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
  unary("Sign", signOf);
  unary("Sin", apply<SinOp>);
  unary("Sqrt", apply<SqrtOp>);
  unary("Acos", arccosine);
  unary("Acosh", inverseHyperbolicCosine);
  unary("Asin", arcsine);
  unary("Asinh", inverseHyperbolicSine);
  unary("Atanh", inverseHyperbolicTangent);
  unary("Cosh", hyperbolicCosine);
  unary("Sinh", hyperbolicSine);
  unary("Tan", tangent);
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

void addContribActivations(OperatorTable &table) {
  auto biased = [&](StringRef name, Expr (*function)(Expr)) {
    table.add(name, [=](Node &n) -> Results {
      if (n[1] && !(n.hasRank(0, 1, maxRank) && n.hasShape(1, n[0].sizes().back())))
        return {};
      return function(n[1] ? n[0].widened() + n[1].widened() : n[0]).cast(n[0].dtype());
    });
  };
  biased("com.microsoft.Gelu", gelu);
  biased("com.microsoft.BiasGelu", gelu);
  biased("com.microsoft.FastGelu", tanhGelu);
  table.add("com.microsoft.QuickGelu",
            [](Node &n) { return swish(n[0], n.real("alpha", 1.702F)); });
}

} // namespace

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
  addContribActivations(table);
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
