// Arithmetic, comparisons and activations.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Activations.h"

#include <cmath>
#include <numbers>

namespace ingot::mxnet {
namespace {

using Unary = Expr (*)(Expr);
using Binary = Expr (*)(Operand, Operand);

/// MXNet applies functions of reals to integers in float32, and truncates the result.
Expr throughFloats(Expr x, function_ref<Expr(Expr)> function) {
  return function(isFloat(x.dtype()) ? x : x.cast(DType::F32)).cast(x.dtype());
}

/// Comparisons give 0 or 1 in their operands' type.
template <Predicate predicate>
Expr compared(Operand lhs, Operand rhs) {
  return compare(predicate, lhs, rhs).cast((lhs.tensor ? lhs : rhs).tensor.dtype());
}

template <Expr (*combine)(Expr, Expr)>
Expr logical(Operand lhs, Operand rhs) {
  auto [x, y] = broadcastTogether(lhs, rhs);
  Expr first = x.cast(DType::Bool);
  return combine(first, y.cast(DType::Bool)).cast(x.dtype());
}

Expr differ(Expr lhs, Expr rhs) { return compare(Predicate::Ne, lhs, rhs); }

/// MXNet takes halves down, not to even.
Expr roundedDown(Expr x) {
  Expr below = apply<FloorOp>(x), above = below + 1;
  return select(x - below > 0.5, above, below);
}

void addUnary(OperatorTable &table) {
  auto exact = [&](ArrayRef<StringRef> names, Unary function) {
    table.add(names,
              {.expand = [=](Node &n) { return function(n[0]); }, .constrain = sameShapeAndDType});
  };
  exact({"_copy", "identity"}, [](Expr x) { return x; });
  exact({"BlockGrad", "stop_gradient"}, apply<StopGradientOp>);
  exact({"zeros_like"}, [](Expr x) { return x.filled(0); });
  exact({"ones_like"}, [](Expr x) { return x.filled(1); });
  exact({"negative"}, apply<NegOp>);
  exact({"abs"}, apply<AbsOp>);
  exact({"relu"}, apply<ReluOp>);
  exact({"square"}, [](Expr x) { return x * x; });
  exact({"sign"}, sign);
  exact({"logical_not"}, [](Expr x) { return compared<Predicate::Eq>(x, 0); });

  auto rounding = [&](ArrayRef<StringRef> names, Unary function) {
    table.add(names,
              {.expand = [=](Node &n) { return isFloat(n[0].dtype()) ? function(n[0]) : n[0]; },
               .constrain = sameShapeAndDType});
  };
  rounding({"floor"}, apply<FloorOp>);
  rounding({"ceil"}, ceiling);
  rounding({"trunc", "fix"}, truncated);
  rounding({"round"}, rounded);
  rounding({"rint"}, roundedDown);

  auto real = [&](StringRef name, Unary function) {
    table.add(name, {.expand = [=](Node &n) { return throughFloats(n[0], function); },
                     .constrain = sameShapeAndDType});
  };
  real("sqrt", apply<SqrtOp>);
  real("rsqrt", [](Expr x) { return 1 / apply<SqrtOp>(x); });
  real("reciprocal", [](Expr x) { return 1 / x; });
  real("exp", apply<ExpOp>);
  real("expm1", apply<Expm1Op>);
  real("log", apply<LogOp>);
  real("log2", [](Expr x) { return apply<LogOp>(x) / std::numbers::ln2; });
  real("log10", [](Expr x) { return apply<LogOp>(x) / std::numbers::ln10; });
  real("log1p", apply<Log1pOp>);
  real("sin", apply<SinOp>);
  real("cos", apply<CosOp>);
  real("tanh", apply<TanhOp>);
  real("erf", apply<ErfOp>);
  real("sigmoid", apply<SigmoidOp>);
  real("softsign", apply<SoftsignOp>);
}

/// The names of one function: on equal shapes, broadcasting, and with a scalar on either side.
struct BinaryFamily {
  Binary function;
  SmallVector<StringRef> elementwise, broadcasting, scalarRight, scalarLeft;
};

Results expandBroadcasting(Node &n, Binary function) {
  Sizes left = n[0].sizes(), right = n[1].sizes();
  for (auto [lhs, rhs] : llvm::zip(llvm::reverse(left), llvm::reverse(right)))
    if (!n.require(mayEqual(lhs, rhs) || lhs.max() == 1 || rhs.max() == 1,
                   "cannot broadcast " + n[0].sizes().str() + " with " + n[1].sizes().str()))
      return {};
  return function(n[0], n[1]);
}

void addBinary(OperatorTable &table) {
  using enum Predicate;
  const BinaryFamily families[] = {
      {apply<AddOp>,
       {"elemwise_add", "_Plus", "_plus", "_add", "_grad_add"},
       {"broadcast_add", "broadcast_plus"},
       {"_plus_scalar", "_PlusScalar"}},
      {apply<SubOp>,
       {"elemwise_sub", "_Minus", "_minus", "_sub"},
       {"broadcast_sub", "broadcast_minus"},
       {"_minus_scalar", "_MinusScalar"},
       {"_rminus_scalar", "_RMinusScalar"}},
      {apply<MulOp>,
       {"elemwise_mul", "_Mul", "_mul"},
       {"broadcast_mul"},
       {"_mul_scalar", "_MulScalar"}},
      {apply<DivOp>,
       {"elemwise_div", "_Div", "_div"},
       {"broadcast_div"},
       {"_div_scalar", "_DivScalar"},
       {"_rdiv_scalar", "_RDivScalar"}},
      {apply<ModOp>,
       {"_mod", "_Mod"},
       {"broadcast_mod"},
       {"_mod_scalar", "_ModScalar"},
       {"_rmod_scalar", "_RModScalar"}},
      {power,
       {"_power", "_Power"},
       {"broadcast_power"},
       {"_power_scalar", "_PowerScalar"},
       {"_rpower_scalar", "_RPowerScalar"}},
      {apply<MaxOp>,
       {"_maximum", "_Maximum"},
       {"broadcast_maximum"},
       {"_maximum_scalar", "_MaximumScalar"}},
      {apply<MinOp>,
       {"_minimum", "_Minimum"},
       {"broadcast_minimum"},
       {"_minimum_scalar", "_MinimumScalar"}},
      {hypotenuse, {"_hypot", "_Hypot"}, {"broadcast_hypot"}, {"_hypot_scalar", "_HypotScalar"}},
      {compared<Eq>, {"_equal", "_Equal"}, {"broadcast_equal"}, {"_equal_scalar", "_EqualScalar"}},
      {compared<Ne>,
       {"_not_equal", "_Not_Equal"},
       {"broadcast_not_equal"},
       {"_not_equal_scalar", "_NotEqualScalar"}},
      {compared<Lt>,
       {"_lesser", "_Lesser"},
       {"broadcast_lesser"},
       {"_lesser_scalar", "_LesserScalar"}},
      {compared<Le>,
       {"_lesser_equal", "_Lesser_Equal"},
       {"broadcast_lesser_equal"},
       {"_lesser_equal_scalar", "_LesserEqualScalar"}},
      {compared<Gt>,
       {"_greater", "_Greater"},
       {"broadcast_greater"},
       {"_greater_scalar", "_GreaterScalar"}},
      {compared<Ge>,
       {"_greater_equal", "_Greater_Equal"},
       {"broadcast_greater_equal"},
       {"_greater_equal_scalar", "_GreaterEqualScalar"}},
      {logical<operator&>,
       {"_logical_and", "_Logical_And"},
       {"broadcast_logical_and"},
       {"_logical_and_scalar", "_LogicalAndScalar"}},
      {logical<operator| >,
       {"_logical_or", "_Logical_Or"},
       {"broadcast_logical_or"},
       {"_logical_or_scalar", "_LogicalOrScalar"}},
      {logical<differ>,
       {"_logical_xor", "_Logical_Xor"},
       {"broadcast_logical_xor"},
       {"_logical_xor_scalar", "_LogicalXorScalar"}},
  };
  for (const BinaryFamily &family : families) {
    Binary f = family.function;
    table.add(family.elementwise,
              {[=](Node &n) { return f(n[0], n[1]); }, {"lhs", "rhs"}, sameShapeAndDType});
    table.add(family.broadcasting,
              {[=](Node &n) { return expandBroadcasting(n, f); }, {"lhs", "rhs"}});
    table.add(family.scalarRight, {.expand = [=](Node &n) { return f(n[0], n.real("scalar")); },
                                   .constrain = sameShapeAndDType});
    table.add(family.scalarLeft, {.expand = [=](Node &n) { return f(n.real("scalar"), n[0]); },
                                  .constrain = sameShapeAndDType});
  }
}

Results expandActivation(Node &n) {
  StringRef kind = n.choice(
      "act_type", {"relu", "sigmoid", "tanh", "softrelu", "softsign", "log_sigmoid", "mish"},
      /*required=*/true);
  if (kind == "relu")
    return apply<ReluOp>(n[0]);
  if (kind == "sigmoid")
    return apply<SigmoidOp>(n[0]);
  if (kind == "tanh")
    return apply<TanhOp>(n[0]);
  if (kind == "log_sigmoid")
    return -apply<SoftplusOp>(-n[0]);
  if (kind == "mish")
    return mish(n[0]);
  return kind == "softrelu" ? apply<SoftplusOp>(n[0]) : apply<SoftsignOp>(n[0]);
}

StringRef leakyKind(Settings &s) {
  return s.choice("act_type",
                  {"leaky", "prelu", "elu", "selu", "gelu", "gelu_erf", "gelu_tanh", "rrelu"});
}

InputNames listLeakyInputs(Settings &s) {
  return leakyKind(s) == "prelu" ? InputNames{"data", "gamma"} : InputNames{"data"};
}

void constrainLeaky(PendingNode &n) {
  sameDType(n);
  n.sameShapes({n.input(0), n.output()});
  std::optional<Sizes> data = n.knownShape(n.input(0));
  if (n.inputCount() == 2 && data && !data->empty() &&
      n.knownShape(n.input(1)).value_or(Sizes{unknown}) == Sizes{unknown})
    n.expectShape(n.input(1), (*data)[data->size() > 1]);
}

Results expandLeaky(Node &n) {
  constexpr double seluScale = 1.0507009873554805, seluAlpha = 1.6732632423543772;
  StringRef kind = leakyKind(n);
  Expr x = n[0];
  if (kind == "gelu_tanh")
    return tanhGelu(x);
  if (kind.starts_with("gelu"))
    return x * ((apply<ErfOp>(x * (1 / std::numbers::sqrt2)) + 1) * 0.5);
  if (kind == "elu")
    return elu(x, n.real("slope", 0.25));
  if (kind == "selu")
    return selu(x, seluAlpha, seluScale);

  Operand slope = n.real("slope", 0.25);
  if (kind == "prelu") {
    slope = n[1].rank() == 1 && x.rank() > 1 ? n[1].alongAxis(1, x.rank()) : n[1];
    slope = slope.tensor.broadcast(x.sizes());
  } else if (kind == "rrelu") {
    double least = n.real("lower_bound", 0.125), most = n.real("upper_bound", 0.334);
    slope = (least + most) / 2;
    if (n.state.isTraining())
      slope = (n.state.random(n.b, x.sizes()) * (most - least) + least).cast(x.dtype());
  }
  return leakyRelu(x, slope, AtZero::AsBelow);
}

Results expandDropout(Node &n) {
  double p = n.real("p", 0.5);
  bool always = n.choice("mode", {"training", "always"}) == "always";
  Sizes shape = n[0].sizes();
  for (int64_t axis : n.axes("axes", n[0].rank()))
    shape[axis] = 1;
  return dropOut(n, n[0], shape, always || n.state.isTraining() ? p : 0);
}

Results expandSum(Node &n) {
  SmallVector<Expr> terms = n.inputs();
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0],
                         [](Expr total, Expr term) { return total + term; });
}

Results expandCast(Node &n) {
  std::optional<DType> dtype = n.dtype("dtype");
  n.require(dtype.has_value(), "the attribute dtype is missing");
  return n[0].cast(dtype.value_or(DType::F32));
}

/// To the widest of the inputs' types, or the narrowest.
Results expandCommonCast(Node &n) {
  SmallVector<Expr> inputs = n.inputs();
  auto isNarrower = [](Expr a, Expr b) { return byteSizeOf(a.dtype()) < byteSizeOf(b.dtype()); };
  auto [narrowest, widest] = std::ranges::minmax(inputs, isNarrower);
  Results results;
  for (Expr x : inputs)
    results.push_back(x.cast((n.flag("cast_narrow", false) ? narrowest : widest).dtype()));
  return results;
}

InputNames listCastInputs(Settings &s) { return InputNames(countParts(s), "data"); }

void constrainWhere(PendingNode &n) {
  n.sameShapes({n.input(1), n.input(2), n.output()});
  n.sameDTypes({n.input(1), n.input(2), n.output()});
}

Results expandWhere(Node &n) {
  Expr condition = n[0].cast(DType::Bool);
  if (condition.rank() == 1 && n[1].rank() > 1 && n.needEqual(condition.count(), n[1].sizes()[0]))
    condition = condition.alongAxis(0, n[1].rank());
  else
    n.require(n.needShape(condition, n[1].sizes()), "the condition has shape " +
                                                        condition.sizes().str() +
                                                        ", but the choices " + n[1].sizes().str());
  return n.ok() ? select(condition, n[1], n[2]) : Results();
}

Results expandDivideBySqrtDim(Node &n) {
  if (!n.require(n[0].rank() > 0, "the input needs an axis"))
    return {};
  return n[0] / n.number(n[0].sizes().back()).squareRoot();
}

} // namespace

Expr sign(Expr x) {
  Expr positive = compared<Predicate::Gt>(x, 0);
  return positive - compared<Predicate::Lt>(x, 0);
}

Expr dropOut(Node &n, Expr x, const Sizes &shape, double p) {
  if (!n.require(p >= 0 && p <= 1, "p must be from 0 to 1") || p == 0)
    return x;
  Expr kept = n.state.random(n.b, shape) >= p;
  return x * (kept.cast(x.dtype()) * (p == 1 ? 0 : 1 / (1 - p)));
}

void addElementwiseOperators(OperatorTable &table) {
  addUnary(table);
  addBinary(table);
  auto onData = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    table.add(names, {.expand = expand, .constrain = sameShapeAndDType});
  };
  onData({"Activation"}, expandActivation);
  onData({"Dropout"}, expandDropout);
  onData({"_contrib_div_sqrt_dim"}, expandDivideBySqrtDim);
  onData({"clip"},
         [](Node &n) -> Results { return clamp(n[0], n.real("a_min"), n.real("a_max")); });
  onData({"hard_sigmoid"}, [](Node &n) -> Results {
    return hardSigmoid(n[0], n.real("alpha", 0.2), n.real("beta", 0.5));
  });
  table.add({"LeakyReLU"},
            {.expand = expandLeaky, .constrain = constrainLeaky, .listInputs = listLeakyInputs});
  table.add({"add_n", "ElementWiseSum"},
            {.expand = expandSum, .constrain = sameShapeAndDType, .listInputs = variadicInputs});
  table.add({"Cast", "cast", "amp_cast"}, {.expand = expandCast, .constrain = sameShape});
  table.add({"amp_multicast"}, {expandCommonCast, {}, unconstrained, listCastInputs, countParts});
  table.add({"_identity_with_attr_like_rhs"}, {[](Node &n) { return n[0]; }, {"lhs", "rhs"}});
  table.add({"where"}, {expandWhere, {"condition", "x", "y"}, constrainWhere});
}

} // namespace ingot::mxnet
