#include "compiler/frontend/eager/Interval.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
namespace {

Interval spanning(std::initializer_list<double> numbers) {
  return llvm::any_of(numbers, [](double x) { return std::isnan(x); })
             ? Interval()
             : Interval{std::min(numbers), std::max(numbers)};
}

Interval unite(Interval a, Interval b) { return spanning({a.least, a.most, b.least, b.most}); }

Interval multiply(Interval a, Interval b) {
  auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  return spanning({times(a.least, b.least), times(a.least, b.most), times(a.most, b.least),
                   times(a.most, b.most)});
}

Interval intervalOf(const Size &size) {
  return {static_cast<double>(size.min()), static_cast<double>(size.max())};
}

Interval intervalOf(DType type) {
  if (type == DType::Bool)
    return {0, 1};
  if (byteSizeOf(type) > 2 || isFloat(type))
    return {};
  auto [least, most] = rangeOf(type);
  return {static_cast<double>(least), static_cast<double>(most)};
}

class IntervalFinder {
public:
  Interval find(Value value) {
    constexpr size_t mostValues = 200;
    Interval ofType = intervalOf(dtypeOf(value));
    auto [entry, isNew] = known.try_emplace(value, ofType);
    if (!isNew || !value.getDefiningOp() || known.size() > mostValues ||
        dtypeOf(value) == DType::Bool)
      return entry->second;
    Interval own = derive(value.getDefiningOp());
    return known[value] = own.least >= ofType.least && own.most <= ofType.most ? own : ofType;
  }

private:
  Interval derive(Operation *op) {
    auto operand = [&](unsigned i) { return find(op->getOperand(i)); };
    auto positionsBelow = [](const Size &size) { return intervalOf(maxOf(size - 1, 0)).most; };
    return llvm::TypeSwitch<Operation *, Interval>(op)
        .Case([](ConstantOp constant) { return spanning({constant.getScalar().real(0)}); })
        .Case([](SizeOp size) { return intervalOf(size.getValue()[0]); })
        .Case([&](IotaOp iota) { return Interval{0, positionsBelow(countOf(iota))}; })
        .Case<ArgsortOp, FindOp>(
            [&](auto) { return Interval{0, positionsBelow(sizesOf(op->getOperand(0)).back())}; })
        .Case([](LoopOp loop) { return Interval{0, static_cast<double>(loop.getLimit()) - 1}; })
        .Case<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, GatherOp, ExpectOp, StopGradientOp>(
            [&](auto) { return operand(0); })
        .Case<CastOp, FloorOp>([&](auto) {
          return Interval{std::floor(operand(0).least), std::ceil(operand(0).most)};
        })
        .Case([&](ConcatOp) {
          Interval all = operand(0);
          for (Value part : op->getOperands())
            all = unite(all, find(part));
          return all;
        })
        .Case([&](SelectOp select) { return deriveChoice(select); })
        .Case<SigmoidOp, UniformRandomOp>([](auto) { return Interval{0, 1}; })
        .Case<TanhOp, SinOp, CosOp>([](auto) { return Interval{-1, 1}; })
        .Case(
            [&](ExpOp) { return Interval{std::exp(operand(0).least), std::exp(operand(0).most)}; })
        .Case([&](NegOp) { return multiply(operand(0), {-1, -1}); })
        .Case([&](AbsOp) { return Interval{0, std::max(-operand(0).least, operand(0).most)}; })
        .Case([&](ReluOp) { return larger(operand(0), {0, 0}); })
        .Case([&](MaxOp) { return larger(operand(0), operand(1)); })
        .Case([&](MinOp) { return smaller(operand(0), operand(1)); })
        .Case([&](AddOp) { return add(operand(0), operand(1)); })
        .Case([&](SubOp) { return add(operand(0), multiply(operand(1), {-1, -1})); })
        .Case([&](MulOp) { return multiply(operand(0), operand(1)); })
        .Case([&](DivOp) {
          Interval divisor = operand(1);
          Interval quotient = multiply(operand(0), {1 / divisor.most, 1 / divisor.least});
          return divisor.least > 0 ? Interval{std::floor(quotient.least), std::ceil(quotient.most)}
                                   : Interval();
        })
        .Case(
            [&](ModOp) { return operand(1).least > 0 ? Interval{0, operand(1).most} : Interval(); })
        .Case([&](ReduceOp reduce) {
          Size terms = 1;
          for (int64_t axis : reduce.getAxes())
            terms *= sizesOf(reduce.getInput())[axis];
          return total(reduce.getKind(), operand(0), intervalOf(terms));
        })
        .Case([&](ScanOp scan) {
          return total(scan.getKind(), operand(0), {1, intervalOf(sizesOf(scan)[1]).most});
        })
        .Default(Interval());
  }

  /// A clamp is spelt as a choice between the operands of a comparison.
  Interval deriveChoice(SelectOp op) {
    Value first = op->getOperand(1), second = op->getOperand(2);
    auto test = op->getOperand(0).getDefiningOp<CompareOp>();
    auto isSame = [&](Value a, Value b) {
      return a == b || (find(a).least == find(b).most && find(a).most == find(b).least);
    };
    if (test && test.getPredicate() != Predicate::Eq && test.getPredicate() != Predicate::Ne) {
      bool isLess = test.getPredicate() == Predicate::Lt || test.getPredicate() == Predicate::Le;
      for (bool takesLeft : {true, false})
        if (isSame(first, test->getOperand(!takesLeft)) &&
            isSame(second, test->getOperand(takesLeft)))
          return (isLess == takesLeft ? smaller : larger)(find(first), find(second));
    }
    return unite(find(first), find(second));
  }

  static Interval add(Interval a, Interval b) {
    return spanning({a.least + b.least, a.most + b.most});
  }
  static Interval larger(Interval a, Interval b) {
    return {std::max(a.least, b.least), std::max(a.most, b.most)};
  }
  static Interval smaller(Interval a, Interval b) {
    return {std::min(a.least, b.least), std::min(a.most, b.most)};
  }

  static Interval total(ReduceKind kind, Interval term, Interval count) {
    if (kind == ReduceKind::Sum)
      return multiply(term, count);
    return kind == ReduceKind::Max || kind == ReduceKind::Min ? term : Interval();
  }

  DenseMap<Value, Interval> known;
};

} // namespace

Interval findInterval(Value value) { return IntervalFinder().find(value); }

} // namespace ingot
