// Activations, softmax and dropout.

#include "ops/compose/Activations.h"
#include "compiler/frontend/torch/reader/Operators.h"

namespace ingot::torch {

namespace {

/// Unlike `clamp`, it has no gradient at its bounds. An exact 0 often comes to it.
Expr expandHardtanh(Node &n) {
  double least = n.real("min_val", -1), most = n.real("max_val", 1);
  Expr x = n[0], y = clamp(x, least, most);
  return n.mayDifferentiate() ? select((x > least) & (x < most), x, apply<StopGradientOp>(y)) : y;
}

Expr expandElu(Node &n) {
  return elu(n.operand(0), n.real("alpha", 1), 1 / n.real("input_scale", 1)) * n.real("scale", 1);
}

Expr expandSoftplus(Node &n) {
  double beta = n.real("beta", 1);
  Expr x = n.operand(0), scaled = x * beta;
  return select(scaled > n.real("threshold", 20), x, apply<SoftplusOp>(scaled) / beta);
}

Expr expandPrelu(Node &n) {
  Expr x = n.operand(0), slopes = n.operand(1);
  return leakyRelu(x, x.rank() < 2 ? slopes.reshape({}) : slopes.alongAxis(1, x.rank()),
                   AtZero::AsBelow);
}

Expr expandGlu(Node &n) {
  Expr x = n.operand(0);
  int64_t axis = n.axis("dim", x, -1);
  Size half = n.sizeOf(x, axis) / 2;
  return x.sliceAxis(axis, 0, half) * apply<SigmoidOp>(x.sliceAxis(axis, half, half));
}

Expr expandLogit(Node &n) {
  Expr x = n.operand(0);
  if (double least = n.real("eps"); n.has("eps"))
    x = select(x < least, least, select(x > 1 - least, 1 - least, x));
  return apply<LogOp>(x / (1 - x));
}

Expr shrink(Node &n, bool isSoft) {
  double limit = n.real("lambd", 0.5);
  Expr x = n.operand(0);
  return select(apply<AbsOp>(x) <= limit, 0, isSoft ? x - signOf(x) * limit : x);
}

Expr buildSoftmax(Node &n, bool logarithm) {
  n.ignore({"half_to_float"});
  Expr x = withAxis(n[0].cast(n.resultType().dtype).widened());
  int64_t axis = n.axis(1, x);
  return x.count() == 0 ? x : n.b.create<SoftmaxOp>(x, axis, logarithm);
}

Expr expandSafeSoftmax(Node &n) {
  Expr y = buildSoftmax(n, /*logarithm=*/false), x = withAxis(n[0]);
  int64_t axis = n.axis(1, x);
  Expr isBlind =
      axis == x.rank() - 1 ? findBlindRows(x) : equal(x.reduce(ReduceKind::Max, axis), -HUGE_VAL);
  return isBlind ? select(isBlind, 0, y) : y;
}

Results expandDropout(Node &n) {
  double rate = n.real(1);
  Expr kept = n.b.constant(DType::Bool, n[0].sizes(), 1);
  Expr y = n.flag(2, true) ? dropOut(n, n[0], rate, &kept) : n[0];
  return {y, kept};
}

/// Whole channels go together.
Expr expandFeatureDropout(Node &n) {
  Expr x = n[0];
  double rate = n.real(1);
  if (!n.flag(2) || !n.hasRank(x, 2))
    return x;
  Sizes channels = x.sizes().takeFront(2);
  channels.resize(x.rank(), 1);
  return x * dropOut(n, n.b.constant(x.dtype(), channels, 1), rate);
}

Expr expandAlphaDropout(Node &n) {
  n.require(!n.flag(2) || n.real(1) == 0, "it is supported only in evaluation mode");
  n.ignore({1});
  return n[0];
}

} // namespace

Expr dropOut(Node &n, Expr x, double rate, Expr *kept) {
  if (rate == 0)
    return x;
  Expr mask = n.random(x.sizes()) >= rate;
  if (kept)
    *kept = mask;
  return select(mask, x.widened() * (rate < 1 ? 1 / (1 - rate) : 0), 0).cast(x.dtype());
}

void addActivationOperators(OperatorTable &table) {
  auto unary = [&](StringRef names, Expr (*function)(Expr)) {
    table.add(names, [=](Node &n) { return function(n.operand(0)); });
  };
  unary("relu", apply<ReluOp>);
  unary("relu6", [](Expr x) { return apply<MinOp>(apply<ReluOp>(x), 6); });
  unary("sigmoid special_expit", apply<SigmoidOp>);
  unary("silu", [](Expr x) { return swish(x, 1); });
  unary("mish", mish);
  unary("hardsigmoid", [](Expr x) { return hardSigmoid(x, 1.0 / 6, 0.5); });
  unary("hardswish", [](Expr x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); });
  unary("selu", [](Expr x) { return selu(x, 1.6732632423543772, 1.0507009873554805); });
  unary("log_sigmoid log_sigmoid_forward", [](Expr x) { return -apply<SoftplusOp>(-x); });
  table.add("gelu", [](Node &n) {
    return (n.choice("approximate", {"none", "tanh"}) == "none" ? gelu : tanhGelu)(n.operand(0));
  });
  table.add("leaky_relu", [](Node &n) {
    return leakyRelu(n.operand(0), n.real("negative_slope", 0.01), AtZero::AsBelow);
  });
  table.add("celu",
            [](Node &n) { return elu(n.operand(0), n.real("alpha", 1), n.real("alpha", 1)); });
  table.add("threshold",
            [](Node &n) { return select(n.operand(0) <= n.real(1), n.real(2), n.operand(0)); });
  table.add("hardshrink", [](Node &n) { return shrink(n, /*isSoft=*/false); });
  table.add("softshrink", [](Node &n) { return shrink(n, /*isSoft=*/true); });
  table.add("hardtanh", expandHardtanh);
  table.add("elu", expandElu);
  table.add("softplus", expandSoftplus);
  table.add("prelu", expandPrelu);
  table.add("glu", expandGlu);
  table.add("logit", expandLogit);
  table.add("softmax _softmax special_softmax",
            [](Node &n) { return buildSoftmax(n, /*logarithm=*/false); });
  table.add("log_softmax _log_softmax special_log_softmax",
            [](Node &n) { return buildSoftmax(n, /*logarithm=*/true); });
  table.add("_safe_softmax", expandSafeSoftmax);
  table.add("dropout", expandDropout, Operator::Kind::MayView);
  table.add("native_dropout", expandDropout);
  table.add("feature_dropout", expandFeatureDropout, Operator::Kind::MayView);
  table.add("alpha_dropout feature_alpha_dropout", expandAlphaDropout, Operator::Kind::MayView);
}

} // namespace ingot::torch
