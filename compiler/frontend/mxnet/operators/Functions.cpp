// The rarer functions of reals, built from the few that the dialect has.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Trigonometry.h"

#include <cmath>
#include <numbers>

namespace ingot::mxnet {
namespace {

using std::numbers::pi;

Expr absolute(Expr x) { return apply<AbsOp>(x); }
Expr root(Expr x) { return apply<SqrtOp>(x); }
Expr logarithm(Expr x) { return apply<LogOp>(x); }

Expr cubeRoot(Expr x) {
  return odd(x, [](Expr y) { return apply<PowOp>(y, 1.0 / 3); });
}

/// Lanczos's series for log(gamma(x)) from 1/2 on, with g = 7 and Godfrey's coefficients.
Expr logGammaOfLarge(Expr x) {
  constexpr double coefficients[] = {
      676.5203681218851,  -1259.1392167224028,  771.32342877765313,    -176.61502916214059,
      12.507343278686905, -0.13857109526572012, 9.9843695780195716e-6, 1.5056327351493116e-7};
  Expr series = x.filled(0.99999999999980993), shifted = x + 6.5;
  for (auto [i, coefficient] : llvm::enumerate(coefficients))
    series = series + coefficient / (x + static_cast<double>(i));
  Expr power = (x - 0.5) * logarithm(shifted);
  return power - shifted + logarithm(series * std::sqrt(2 * pi));
}

/// What the reflection formula divides by; exactly 0 at the poles.
Expr reflectedSine(Expr x) { return apply<SinOp>((x - apply<FloorOp>(x)) * pi); }

Expr logGamma(Expr x) {
  Expr isSmall = x < 0.5, large = logGammaOfLarge(select(isSmall, 1 - x, x));
  Expr reflected = logarithm(pi / reflectedSine(select(isSmall, x, 0.5))) - large;
  return select(isSmall, reflected, large);
}

Expr gamma(Expr x) {
  Expr magnitude = apply<ExpOp>(logGamma(x));
  Expr isOddInterval = equal(apply<ModOp>(apply<FloorOp>(apply<MinOp>(x, 0)), 2), 1);
  return select(isOddInterval, -magnitude, magnitude);
}

/// Winitzki's estimate, refined by Newton's method.
Expr inverseErf(Expr x) {
  constexpr double a = 0.147;
  constexpr int steps = 4;
  Expr fixed = apply<StopGradientOp>(x), tail = apply<Log1pOp>(-(fixed * fixed));
  Expr centre = tail * 0.5 + 2 / (pi * a);
  Expr y = root(apply<ReluOp>(root(centre * centre - tail / a) - centre));
  y = select(x < 0, -y, y);
  for (int i = 0; i < steps; ++i) {
    Expr error = apply<ErfOp>(y) - x;
    y = y - error * apply<ExpOp>(y * y) / (2 * std::numbers::inv_sqrtpi);
  }
  return select(equal(absolute(x), 1), fixed * HUGE_VAL, y);
}

Results expandSmoothL1(Node &n) {
  double sigma = n.real("scalar", 1), slope = sigma * sigma;
  Expr x = n[0], linear = absolute(x) - 0.5 / slope, quadratic = x * x * (0.5 * slope);
  return select(absolute(x) > 1 / slope, linear, quadratic);
}

/// The value of `forward`, with the gradient of `backward`.
Expr withGradientOf(Expr forward, Expr backward) {
  Expr zero = backward - apply<StopGradientOp>(backward);
  return apply<StopGradientOp>(forward) + select(isNan(zero), 0, zero);
}

} // namespace

Expr hypotenuse(Operand lhs, Operand rhs) {
  auto [x, y] = broadcastTogether(lhs, rhs);
  Expr first = x.cast(DType::F64), second = y.cast(DType::F64), square = first * first;
  return root(square + second * second).cast(x.dtype());
}

Expr angle(Operand rise, Operand run) {
  auto [y, x] = broadcastTogether(rise, run);
  // The smaller ratio has a finite gradient on both axes.
  Expr isSteep = absolute(y) > absolute(x), above = select(isSteep, x, y),
       below = select(isSteep, y, x);
  Expr small = apply<AtanOp>(above / select(equal(below, 0), 1, below));
  Expr halfTurn = select(y < 0, y.filled(-pi), pi),
       shallow = select(x < 0, small + halfTurn, small);
  return select(isSteep, halfTurn * 0.5 - small, shallow);
}

void addFunctionOperators(OperatorTable &table) {
  // In float64, where these formulas lose nothing that float32 would see.
  auto wide = [&](StringRef name, Expr (*function)(Expr)) {
    table.add(
        name,
        {.expand = [=](Node &n) { return function(n[0].cast(DType::F64)).cast(n[0].dtype()); },
         .constrain = sameShapeAndDType});
  };
  wide("tan", tangent);
  wide("arcsin", arcsine);
  wide("arccos", arccosine);
  wide("arctan", apply<AtanOp>);
  wide("sinh", hyperbolicSine);
  wide("cosh", hyperbolicCosine);
  wide("arcsinh", inverseHyperbolicSine);
  wide("arccosh", inverseHyperbolicCosine);
  wide("arctanh", inverseHyperbolicTangent);
  wide("cbrt", cubeRoot);
  wide("rcbrt", [](Expr x) { return 1 / cubeRoot(x); });
  wide("degrees", [](Expr x) { return x * (180 / pi); });
  wide("radians", [](Expr x) { return x * (pi / 180); });
  wide("gamma", gamma);
  wide("gammaln", logGamma);
  wide("erfinv", inverseErf);

  auto onData = [&](StringRef name, Results (*expand)(Node &)) {
    table.add(name, {.expand = expand, .constrain = sameShapeAndDType});
  };
  onData("smooth_l1", expandSmoothL1);
  onData("_contrib_quadratic", [](Node &n) -> Results {
    return (n[0] * n.real("a", 0) + n.real("b", 0)) * n[0] + n.real("c", 0);
  });
  onData("_contrib_round_ste",
         [](Node &n) -> Results { return withGradientOf(rounded(n[0]), n[0]); });
  onData("_contrib_sign_ste", [](Node &n) -> Results { return withGradientOf(sign(n[0]), n[0]); });
  onData("_contrib_gradientmultiplier",
         [](Node &n) -> Results { return withGradientOf(n[0], n[0] * n.real("scalar", 1)); });
}

} // namespace ingot::mxnet
