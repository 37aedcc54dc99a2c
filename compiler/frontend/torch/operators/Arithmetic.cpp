// Arithmetic and functions of reals, on tensors and on Python's numbers.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Trigonometry.h"

#include <cfloat>
#include <numbers>

namespace ingot::torch {

namespace {

Expr scaledSecond(Node &n) {
  return n.has("alpha") ? n.operand(1) * n.operand("alpha") : n.operand(1);
}

/// With the divisor's sign.
Expr remainderOf(Expr lhs, Expr rhs) {
  Expr remainder = apply<ModOp>(lhs, rhs);
  return isFloat(lhs.dtype()) ? select(equal(rhs, 0), NAN, remainder) : remainder;
}

Expr expandFmod(Node &n) {
  Expr lhs = n.operand(0), rhs = n.operand(1);
  return odd(lhs, [&](Expr x) { return remainderOf(x, apply<AbsOp>(rhs)); });
}

Expr expandFloorDivide(Node &n) {
  Expr lhs = n.operand(0), rhs = n.operand(1);
  if (!isFloat(lhs.dtype()) && n.metaOf(0).is_null() && n.metaOf(1).is_null())
    if (auto above = n.knownSizes(lhs), below = n.knownSizes(rhs);
        above && below && below->front().min() > 0)
      return lhs.filled(above->front() / below->front());
  Expr quotient = (lhs - apply<ModOp>(lhs, rhs)) / rhs;
  return isFloat(lhs.dtype()) ? select(equal(rhs, 0), lhs / rhs, apply<FloorOp>(quotient + 0.5))
                              : quotient;
}

Expr expandDiv(Node &n) {
  StringRef rounding = n.choice("rounding_mode", {"", "trunc", "floor"});
  if (rounding == "floor")
    return expandFloorDivide(n);
  Expr lhs = n.operand(0), quotient = lhs / n.operand(1);
  if (rounding.empty() || !isFloat(lhs.dtype()))
    return quotient;
  // A quotient of halves is rounded to a half first.
  return truncated(quotient.cast(n.resultType().dtype).cast(quotient.dtype()));
}

Expr expandPow(Node &n) {
  Expr base = n.operand(0);
  double exponent = n.findReal(1).value_or(NAN);
  if (exponent == 2)
    return base * base;
  if (isFloat(base.dtype()) && std::abs(exponent) == 0.5)
    return exponent > 0 ? apply<SqrtOp>(base) : 1 / apply<SqrtOp>(base);
  if (isFloat(base.dtype()) && (exponent == -1 || exponent == -2))
    return 1 / (exponent == -1 ? base : base * base);
  return power(base, n.operand(1));
}

/// Minus zero is too.
Expr isNegative(Expr x) { return (x < 0) | (1 / x < 0); }

Expr arctangentOf(Expr y, Expr x) {
  auto isEdge = [](Expr z, double edge) { return equal(apply<AbsOp>(z), edge); };
  auto unit = [&](Expr z) { return select(isNegative(z), z.filled(-1), 1); };
  // The quotient of two zeros, or of two infinities, would be NaN.
  Expr areInfinite = isEdge(x, HUGE_VAL) & isEdge(y, HUGE_VAL);
  Expr run = select(areInfinite | (isEdge(x, 0) & isEdge(y, 0)), unit(x), x);
  Expr angle = apply<AtanOp>(select(areInfinite, unit(y), y) / run);
  return select(isNegative(x), angle + unit(y) * std::numbers::pi, angle);
}

/// The upper bound wins where the two cross.
Expr expandClamp(Node &n) {
  Expr x = n.has("min") ? apply<MaxOp>(n.operand(0), n.operand("min")) : n.operand(0);
  return n.has("max") ? apply<MinOp>(x, n.operand("max")) : x;
}

Expr expandNanToNum(Node &n) {
  Expr x = n[0];
  if (!isFloat(x.dtype()))
    return x;
  constexpr double largest[] = {65504, 0x1.fep127, FLT_MAX, DBL_MAX}; // By `DType`.
  double most = largest[llvm::to_underlying(x.dtype())];
  Expr finite = select(equal(x, -HUGE_VAL), n.real("neginf", -most), x);
  return select(isNan(x), n.real("nan"),
                select(equal(x, HUGE_VAL), n.real("posinf", most), finite));
}

Expr expandLerp(Node &n) {
  Expr start = n.operand(0), end = n.operand(1), weight = n.operand(2), distance = end - start;
  return select(apply<AbsOp>(weight) < 0.5, start + weight * distance,
                end - distance * (1 - weight));
}

Expr expandRound(Node &n) {
  double scale = std::pow(10, n.real("decimals"));
  Expr x = n[0].widened();
  return !isFloat(x.dtype()) ? x : (scale == 1 ? roundToEven(x) : roundToEven(x * scale) / scale);
}

void addFunctions(OperatorTable &table) {
  auto unary = [&](StringRef names, Expr (*function)(Expr)) {
    table.add(names, [=](Node &n) { return function(n.operand(0)); });
  };
  unary("abs absolute _operator.abs", apply<AbsOp>);
  unary("sign sgn", signOf);
  unary("square", [](Expr x) { return x * x; });
  unary("reciprocal", [](Expr x) { return 1 / x; });
  unary("sqrt math.sqrt torch._sym_sqrt torch.sym_sqrt", apply<SqrtOp>);
  unary("rsqrt", [](Expr x) { return 1 / apply<SqrtOp>(x); });
  unary("exp", apply<ExpOp>);
  unary("exp2", [](Expr x) { return apply<PowOp>(2, x); });
  unary("expm1 special_expm1", apply<Expm1Op>);
  unary("log", apply<LogOp>);
  unary("log1p special_log1p", apply<Log1pOp>);
  unary("log2", [](Expr x) { return (apply<LogOp>(x.cast(DType::F64)) / std::numbers::ln2); });
  unary("log10", [](Expr x) { return (apply<LogOp>(x.cast(DType::F64)) / std::numbers::ln10); });
  unary("erf special_erf", apply<ErfOp>);
  unary("erfc special_erfc", [](Expr x) { return 1 - apply<ErfOp>(x.cast(DType::F64)); });
  unary("sin", apply<SinOp>);
  unary("cos", apply<CosOp>);
  unary("tan", tangent);
  unary("asin arcsin", arcsine);
  unary("acos arccos", arccosine);
  unary("atan arctan", apply<AtanOp>);
  unary("sinh", hyperbolicSine);
  unary("cosh", hyperbolicCosine);
  unary("tanh", apply<TanhOp>);
  unary("asinh arcsinh", inverseHyperbolicSine);
  unary("acosh arccosh", inverseHyperbolicCosine);
  unary("atanh arctanh", inverseHyperbolicTangent);
  unary("deg2rad", [](Expr x) { return x * (std::numbers::pi / 180); });
  unary("rad2deg", [](Expr x) { return x * (180 / std::numbers::pi); });
  unary("angle", [](Expr x) { return select(x < 0, std::numbers::pi, select(isNan(x), x, 0)); });
  unary("frac", [](Expr x) { return x - truncated(x); });
  unary("sinc", [](Expr x) {
    Expr angle = select(equal(x, 0), 1, x) * std::numbers::pi;
    return select(equal(x, 0), 1, apply<SinOp>(angle) / angle);
  });

  // Python's own give integers, so these round before they convert.
  auto rounding = [&](StringRef names, Expr (*function)(Expr)) {
    table.add(names,
              [=](Node &n) { return isFloat(n[0].dtype()) ? function(n[0].widened()) : n[0]; });
  };
  rounding("floor math.floor", apply<FloorOp>);
  rounding("ceil math.ceil", ceiling);
  rounding("trunc fix", truncated);
  table.add("round builtins.round", expandRound);
  table.add("math.trunc torch.sym_int torch.sym_float _operator.pos positive",
            [](Node &n) { return n[0]; });
}

} // namespace

Expr expectWithin(EagerNode &n, Expr x, StatedRange range) {
  // The clamps change nothing in a run that goes on, but show the bounds to what measures `x`.
  if (auto least = static_cast<double>(range.least.value_or(0)); range.least)
    x = apply<MaxOp>(
        n.expect(x, x >= least, "the program needs it to be at least " + Twine(*range.least)),
        least);
  if (auto most = static_cast<double>(range.most.value_or(0)); range.most)
    x = apply<MinOp>(
        n.expect(x, x <= most, "the program needs it to be at most " + Twine(*range.most)), most);
  return x;
}

void addArithmeticOperators(OperatorTable &table) {
  using enum Operator::Kind;
  addFunctions(table);
  auto binary = [&](StringRef names, Expr (*function)(Expr, Expr)) {
    table.add(names, [=](Node &n) {
      Expr lhs = n.operand(0);
      return function(lhs, n.operand(1));
    });
  };
  table.add("add _operator.add", [](Node &n) { return n.operand(0) + scaledSecond(n); });
  table.add("sub subtract _operator.sub", [](Node &n) { return n.operand(0) - scaledSecond(n); });
  table.add("rsub", [](Node &n) {
    return n.operand(1) - n.operand(0) * (n.has("alpha") ? Operand(n.operand("alpha")) : 1);
  });
  table.add("neg negative _operator.neg", [](Node &n) { return -n.operand(0); }, IsLinear);
  binary("mul multiply _operator.mul", [](Expr x, Expr y) { return x * y; });
  table.add("div divide true_divide _operator.truediv", expandDiv);
  table.add("floor_divide _operator.floordiv", expandFloorDivide);
  binary("remainder _operator.mod", remainderOf);
  table.add("fmod", expandFmod);
  table.add("pow float_power _operator.pow", expandPow);
  binary("maximum max.other torch.sym_max", [](Expr x, Expr y) { return apply<MaxOp>(x, y); });
  binary("minimum min.other torch.sym_min", [](Expr x, Expr y) { return apply<MinOp>(x, y); });
  binary("fmax", [](Expr x, Expr y) { return select(isNan(x) | (y > x), y, x); });
  binary("fmin", [](Expr x, Expr y) { return select(isNan(x) | (y < x), y, x); });
  binary("atan2 arctan2", arctangentOf);
  binary("copysign",
         [](Expr x, Expr y) { return select(isNegative(y), -apply<AbsOp>(x), apply<AbsOp>(x)); });
  binary("logaddexp", logAddExp);
  binary("hypot", [](Expr x, Expr y) {
    Expr run = x.cast(DType::F64), rise = y.cast(DType::F64);
    Expr isInfinite = equal(apply<AbsOp>(run), HUGE_VAL) | equal(apply<AbsOp>(rise), HUGE_VAL);
    return select(isInfinite, HUGE_VAL, apply<SqrtOp>(run * run + rise * rise));
  });
  binary("xlogy",
         [](Expr x, Expr y) { return select(equal(x, 0) & ~isNan(y), 0, x * apply<LogOp>(y)); });
  table.add("clamp clip clamp_min clamp_max", expandClamp);
  table.add("nan_to_num", expandNanToNum);
  table.add("lerp", expandLerp);
  table.add("addcmul", [](Node &n) {
    return n.operand(0) + n.operand(1) * n.real("value", 1) * n.operand(2);
  });
  table.add("addcdiv", [](Node &n) {
    return n.operand(0) + n.operand(1) * n.real("value", 1) / n.operand(2);
  });
  table.addForComplex("angle", [](Node &n) {
    auto [real, imaginary] = n.complex(0);
    return arctangentOf(imaginary, real);
  });
}

} // namespace ingot::torch
