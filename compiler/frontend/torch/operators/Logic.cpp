// Comparisons, booleans, bits, choices and assertions.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Quantized.h"

namespace ingot::torch {

namespace {

Expr truthOf(Node &n, Key key) { return n[key].cast(DType::Bool); }

Expr compareArguments(Node &n, Predicate predicate) {
  DType type = n.promote(0, 1);
  type = type == DType::Bool ? DType::U8 : type;
  Expr lhs = n[0].cast(type);
  return compare(predicate, lhs, n[1].cast(type));
}

Expr isInfinite(Expr x) {
  return isFloat(x.dtype()) ? equal(apply<AbsOp>(x), HUGE_VAL) : x.cast(DType::Bool).filled(0);
}

Expr expandIsClose(Node &n) {
  DType type = isFloat(n[0].dtype()) ? n[0].widened().dtype() : DType::F32;
  Expr lhs = n[0].cast(type), rhs = n[1].cast(type), distance = apply<AbsOp>(lhs - rhs);
  Expr isNear = (distance <= apply<AbsOp>(rhs) * n.real("rtol", 1e-5) + n.real("atol", 1e-8)) &
                ~isInfinite(distance);
  Expr agree = equal(lhs, rhs) | isNear;
  return n.flag("equal_nan") ? agree | (isNan(lhs) & isNan(rhs)) : agree;
}

Expr expandIsIn(Node &n) {
  n.ignore({"assume_unique"});
  DType type = n.promote(0, 1);
  Expr x = n[0].cast(type),
       matches = equal(insertAxis(x, x.rank()), n[1].cast(type).reshape(n[1].count()));
  Expr found = matches.cast(DType::I32).sum(x.rank()).reshape(x.sizes()) > 0;
  return n.flag("invert") ? ~found : found;
}

/// The tensor that `value` tests for being equal to `number`, behind any conversions.
Value findCompared(Value value, double number) {
  while (auto conversion = value ? value.getDefiningOp<CastOp>() : nullptr)
    value = conversion.getX();
  auto test = value ? value.getDefiningOp<CompareOp>() : nullptr;
  return test && test.getPredicate() == Predicate::Eq && findNumber(test.getRhs()) == number
             ? test.getLhs()
             : Value();
}

/// A decomposed attention asks whether any score of a row is above minus infinity, which would keep
/// its products from fusing. Gives those scores if `condition` is the opposite of that.
Value matchBlindRows(Value condition) {
  Value any = findCompared(condition, 0);
  auto conversion = any ? any.getDefiningOp<CastOp>() : nullptr;
  auto largest = conversion ? conversion.getX().getDefiningOp<ReduceOp>() : nullptr;
  if (!largest || largest.getKind() != ReduceKind::Max ||
      largest.getAxes() != ArrayRef(rankOf(largest) - 1))
    return {};
  return findCompared(findCompared(largest.getInput(), 0), -HUGE_VAL);
}

Expr expandWhere(Node &n) {
  DType type = n.resultType().dtype;
  Expr condition = truthOf(n, 0), onTrue = n[1].cast(type), onFalse = n[2].cast(type);
  auto softmax = onFalse.value().getDefiningOp<SoftmaxOp>();
  if (Value scores = matchBlindRows(condition); softmax && scores == softmax.getInput()) {
    Expr isBlind = findBlindRows(n.b(scores));
    condition = isBlind ? isBlind.broadcast(condition.sizes()) : condition.filled(0);
  }
  return select(condition, onTrue, onFalse);
}

Results expandAssert(Node &n) {
  n.check(truthOf(n, 0), printable(n.text("assert_msg", "an assertion has failed")));
  return {};
}

Results expandConstrainRange(Node &n) {
  if (n.has("min") || n.kind().ends_with("for_size"))
    n.check(n[0] >= n.real("min"), "a size is below its range");
  if (n.has("max"))
    n.check(n[0] <= n.real("max"), "a size is above its range");
  return {};
}

void addBitOperators(OperatorTable &table) {
  auto add = [&](StringRef names, Expr (*onBooleans)(Expr, Expr), Expr (*onIntegers)(Expr, Expr)) {
    table.add(names, [=](Node &n) {
      DType type = n.resultType().dtype;
      Expr lhs = n[0].cast(type);
      return (type == DType::Bool ? onBooleans : onIntegers)(lhs, n[1].cast(type));
    });
  };
  add(
      "bitwise_and __and__ _operator.and_", [](Expr x, Expr y) { return x & y; },
      [](Expr x, Expr y) { return apply<BitAndOp>(x, y); });
  add("bitwise_or __or__ _operator.or_", [](Expr x, Expr y) { return x | y; }, bitwiseOr);
  add(
      "bitwise_xor __xor__ _operator.xor",
      [](Expr x, Expr y) { return compare(Predicate::Ne, x, y); }, bitwiseXor);
  table.add("bitwise_not", [](Node &n) { return n[0].dtype() == DType::Bool ? ~n[0] : -n[0] - 1; });
  table.add("logical_and", [](Node &n) { return truthOf(n, 0) & truthOf(n, 1); });
  table.add("logical_or", [](Node &n) { return truthOf(n, 0) | truthOf(n, 1); });
  table.add("logical_xor",
            [](Node &n) { return compare(Predicate::Ne, truthOf(n, 0), truthOf(n, 1)); });
  table.add("logical_not torch.sym_not _operator.not_", [](Node &n) { return ~truthOf(n, 0); });
  table.add("bitwise_left_shift __lshift__ _operator.lshift",
            [](Node &n) { return apply<ShiftLeftOp>(n.operand(0), n.operand(1)); });
  table.add("bitwise_right_shift __rshift__ _operator.rshift",
            [](Node &n) { return apply<ShiftRightOp>(n.operand(0), n.operand(1)); });
}

} // namespace

void addLogicOperators(OperatorTable &table) {
  addBitOperators(table);
  using enum Predicate;
  for (auto [names, predicate] : {std::pair("eq _operator.eq", Eq),
                                  {"ne not_equal _operator.ne", Ne},
                                  {"lt less _operator.lt", Lt},
                                  {"le less_equal _operator.le", Le},
                                  {"gt greater _operator.gt", Gt},
                                  {"ge greater_equal _operator.ge", Ge}})
    table.add(names, [predicate](Node &n) { return compareArguments(n, predicate); });
  table.add("isnan", [](Node &n) { return isNan(n[0]); });
  table.add("isinf", [](Node &n) { return isInfinite(n[0]); });
  table.add("isposinf", [](Node &n) { return isInfinite(n[0]) & (n[0] > 0); });
  table.add("isneginf", [](Node &n) { return isInfinite(n[0]) & (n[0] < 0); });
  table.add("isfinite", [](Node &n) { return ~(isInfinite(n[0]) | isNan(n[0])); });
  table.add("isclose", expandIsClose);
  table.add("isin", expandIsIn);
  table.add("where.self where.Scalar where.ScalarSelf where.ScalarOther torch.sym_ite",
            expandWhere);
  table.add("masked_fill",
            [](Node &n) { return select(truthOf(n, 1), n[2].cast(n[0].dtype()), n[0]); });
  table.add("_assert_scalar _assert_async", expandAssert);
  table.add("sym_constrain_range sym_constrain_range_for_size", expandConstrainRange);
  table.add("item _local_scalar_dense is_nonzero", [](Node &n) {
    return expectWithin(n, n[0].reshape({}).cast(n.resultType().dtype), n.findStatedRange());
  });
}

} // namespace ingot::torch
