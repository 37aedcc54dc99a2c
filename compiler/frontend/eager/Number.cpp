#include "compiler/frontend/eager/Number.h"

#include "compiler/frontend/eager/SizeLogic.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace ingot {
namespace {

using Accuracy = Formula::Accuracy;

/// Sums of a few integers within this cannot overflow.
constexpr int64_t largestInteger = int64_t{1} << 60;
/// Nor can those of fractions within these.
constexpr int64_t largestNumerator = int64_t{1} << 36, largestDenominator = int64_t{1} << 24;

bool isWithin(const Size &size, int64_t bound) {
  return size.min() >= -bound && size.max() <= bound;
}

Obstacle describeUnfollowed(Operation *op) {
  return {
      llvm::formatv("'{0}' of a size that varies is not followed", op->getName().stripDialect())};
}

Obstacle describeOverflow(DType dtype) {
  return {llvm::formatv("a number on the way may be too large for {0}", nameOf(dtype))};
}

double roundTo(DType dtype, double value) {
  if (dtype == DType::F64 || dtype == DType::F32)
    return dtype == DType::F32 ? static_cast<float>(value) : value;
  Tensor scalar(dtype, {});
  scalar.setReal(0, value);
  return scalar.real(0);
}

/// Gives an exact formula the means to compute it too.
Formula makeComputable(Formula real) {
  if (real.compute)
    return real;
  real.dimensions = llvm::to_vector<0>(real.numerator.dimensions());
  real.compute = [above = real.numerator, below = real.denominator](const DimensionValues &values) {
    return static_cast<double>(above.evaluate(values)) /
           static_cast<double>(below.evaluate(values));
  };
  return real;
}

/// `real` as `dtype` holds it.
Formula roundFormula(Formula real, DType dtype) {
  // The type holds every integer up to 2 to this power.
  int digits = dtype == DType::F64 ? 53 : (dtype == DType::F32 ? 24 : 8);
  bool isExactSoFar = real.accuracy == Accuracy::Exact &&
                      isWithin(real.numerator, (int64_t{1} << digits) - 1) &&
                      (digits > 8 || real.denominator.max() <= 1 << digits);
  if (isExactSoFar && real.denominator.isFixed() &&
      llvm::isPowerOf2_64(real.denominator.constant()))
    return {real.numerator, real.denominator};
  real = makeComputable(real);
  real.accuracy = isExactSoFar ? Accuracy::RoundedOnce : Accuracy::Approximate;
  real.compute = [wide = real.compute, dtype](const DimensionValues &values) {
    return roundTo(dtype, wide(values));
  };
  ++real.steps;
  return real;
}

//===--- integers ---===//

Number checkInteger(const Size &size, DType dtype) {
  if (isTooIntricate(size))
    return Obstacle{describeIntricacy()};
  int64_t bits = 8 * byteSizeOf(dtype);
  bool fits = isUnsigned(dtype) ? size.min() >= 0 && llvm::isUIntN(bits, size.max())
                                : llvm::isIntN(bits, size.min()) && llvm::isIntN(bits, size.max());
  return fits && isWithin(size, largestInteger) ? Number::ofSize(size, dtype)
                                                : describeOverflow(dtype);
}

/// Toward zero, by a positive divisor.
Size divideTruncating(const Size &lhs, const Size &rhs) {
  return maxOf(lhs, 0) / rhs - maxOf(-lhs, 0) / rhs;
}

/// As `ingot.div` or `ingot.mod`, both of which give 0 for a divisor of 0.
Number divideIntegers(Operation *op, const Size &lhs, const Size &rhs) {
  if (rhs.min() < 0 && rhs.max() > 0)
    return Obstacle{"the divisor " + rhs.str() + " may have either sign"};
  int64_t sign = rhs.min() < 0 ? -1 : 1;
  Size divisor = maxOf(rhs * sign, 1);
  Size result = isa<DivOp>(op) ? divideTruncating(lhs, divisor) : lhs * sign % divisor;
  return checkInteger(result * sign * minOf(rhs * sign, 1), dtypeOf(op->getResult(0)));
}

/// Whether `predicate` holds of two numbers with this difference.
Size decide(Predicate predicate, const Size &difference) {
  switch (predicate) {
  case Predicate::Eq:
    return whetherEqual(difference, 0);
  case Predicate::Ne:
    return 1 - whetherEqual(difference, 0);
  case Predicate::Lt:
    return whetherLess(difference, 0);
  case Predicate::Le:
    return 1 - whetherLess(0, difference);
  case Predicate::Gt:
    return whetherLess(0, difference);
  case Predicate::Ge:
    return 1 - whetherLess(difference, 0);
  }
  llvm_unreachable("unknown predicate");
}

Number compareIntegers(Predicate predicate, const Size &difference) {
  Number truth = checkInteger(decide(predicate, difference), DType::Bool);
  if (auto *formula = std::get_if<Formula>(&truth))
    formula->difference = difference;
  return truth;
}

Size selectInteger(const Formula &condition, const Size &onTrue, const Size &onFalse) {
  using enum Predicate;
  auto tests = [&](const Size &gap, std::initializer_list<Predicate> predicates) {
    return condition.difference == gap && llvm::any_of(predicates, [&](Predicate predicate) {
             return condition.numerator == decide(predicate, gap);
           });
  };
  Size gap = onTrue - onFalse;
  if (tests(gap, {Gt, Ge}) || tests(-gap, {Lt, Le}))
    return maxOf(onTrue, onFalse);
  if (tests(gap, {Lt, Le}) || tests(-gap, {Gt, Ge}))
    return minOf(onTrue, onFalse);
  if (tests(gap, {Eq}) || tests(-gap, {Eq}))
    return onFalse;
  return tests(gap, {Ne}) || tests(-gap, {Ne}) ? onTrue
                                               : choose(condition.numerator, onTrue, onFalse);
}

Number applyToIntegers(Operation *op, Sizes x) {
  DType dtype = dtypeOf(op->getResult(0));
  // A huge number, which often means "to the end", keeps its order and nothing else.
  for (Size &size : x) {
    if (!isWithin(size, largestInteger) && !isa<CompareOp, MinOp, MaxOp>(op))
      return describeOverflow(DType::I64);
    if (size.isFixed())
      size = std::clamp(size.constant(), -2 * largestInteger, 2 * largestInteger);
  }
  auto check = [&](const Size &size) { return checkInteger(size, dtype); };
  return llvm::TypeSwitch<Operation *, Number>(op)
      .Case([&](AddOp) { return check(x[0] + x[1]); })
      .Case([&](SubOp) { return check(x[0] - x[1]); })
      .Case([&](MulOp) { return check(x[0] * x[1]); })
      .Case<DivOp, ModOp>([&](auto) { return divideIntegers(op, x[0], x[1]); })
      .Case([&](MaxOp) { return check(maxOf(x[0], x[1])); })
      .Case([&](MinOp) { return check(minOf(x[0], x[1])); })
      .Case([&](NegOp) { return check(-x[0]); })
      .Case([&](AbsOp) { return check(magnitudeOf(x[0])); })
      .Case([&](ReluOp) { return check(maxOf(x[0], 0)); })
      .Case([&](CompareOp test) { return compareIntegers(test.getPredicate(), x[0] - x[1]); })
      .Case([&](CastOp) -> Number {
        if (isFloat(dtype))
          return isWithin(x[0], largestNumerator) ? Number(roundFormula({x[0]}, dtype))
                                                  : describeOverflow(dtype);
        return dtype == DType::Bool ? compareIntegers(Predicate::Ne, x[0]) : check(x[0]);
      })
      .Default(describeUnfollowed);
}

//===--- floats ---===//

/// The simplest fraction that rounds to `literal`, by continued fractions: 3 / 10 for 0.3.
std::optional<Formula> findFraction(const Tensor &literal) {
  double value = literal.real(0), rest = value;
  std::array<double, 2> above{1, 0}, below{0, 1};
  do {
    double whole = std::floor(rest);
    above = {whole * above[0] + above[1], above[0]};
    below = {whole * below[0] + below[1], below[0]};
    rest = 1 / (rest - whole);
    if (!(std::abs(above[0]) <= largestNumerator && below[0] <= largestDenominator))
      return std::nullopt;
  } while (roundTo(literal.dtype(), above[0] / below[0]) != value);
  Formula fraction{static_cast<int64_t>(above[0]), static_cast<int64_t>(below[0])};
  if (!llvm::isPowerOf2_64(fraction.denominator.constant()) || above[0] / below[0] != value) {
    fraction.accuracy = Accuracy::Approximate;
    fraction.compute = [value](const DimensionValues &) { return value; };
  }
  return fraction;
}

/// The fraction `above / below`, which the graph computes as `function` of `lhs` and `rhs`.
Number deriveFraction(Size above, Size below, double (*function)(double, double), Formula lhs,
                      Formula rhs, DType dtype) {
  constexpr int64_t mostSteps = 64;
  if (isTooIntricate(above) || isTooIntricate(below) || lhs.steps + rhs.steps >= mostSteps)
    return Obstacle{"it takes too many steps in floats"};
  if (!isWithin(above, 2 * largestInteger) || below.max() > 2 * largestInteger)
    return describeOverflow(dtype);
  if (below.min() < 1)
    return Obstacle{"the divisor " + below.str() + " may be 0, or of either sign"};
  Size common = above.isMultipleOf(below)
                    ? below
                    : std::gcd(above.largestFixedFactor(), below.largestFixedFactor());
  Formula result{above.divideTerms(common).first, below.divideTerms(common).first};
  if (!isWithin(result.numerator, largestNumerator) ||
      result.denominator.max() > largestDenominator)
    return describeOverflow(dtype);

  if (lhs.accuracy != Accuracy::Exact || rhs.accuracy != Accuracy::Exact)
    result.accuracy = Accuracy::Approximate;
  lhs = makeComputable(lhs);
  rhs = makeComputable(rhs);
  result.compute = [function, a = lhs.compute, b = rhs.compute](const DimensionValues &values) {
    return function(a(values), b(values));
  };
  result.dimensions = lhs.dimensions;
  for (const Dimension &own : rhs.dimensions)
    if (llvm::none_of(lhs.dimensions, [&](const Dimension &it) { return it.name == own.name; }))
      result.dimensions.push_back(own);
  result.steps = lhs.steps + rhs.steps;
  return roundFormula(result, dtype);
}

/// Moves to the next run, as an odometer does. False after the last.
bool advanceRun(DimensionValues &values, ArrayRef<Dimension> dimensions) {
  for (const Dimension &dimension : dimensions) {
    int64_t &value = values[dimension.name];
    if (++value <= dimension.max)
      return true;
    value = dimension.min;
  }
  return false;
}

Tensor applyToLiterals(Operation *op, ArrayRef<Number> operands) {
  mlir::OwningOpRef<Evaluable> scalarOp = cast<Evaluable>(op->clone());
  Value result = scalarOp.get()->getResult(0);
  result.setType(withSizes(result.getType(), {}));
  return scalarOp->evaluate(
      llvm::map_to_vector(operands, [](const Number &x) { return *x.literal(); }));
}

Number selectNumber(const Formula &condition, const Number &onTrue, const Number &onFalse,
                    DType dtype) {
  auto asWhole = [&](const Number &x) {
    bool isCut = x.literal() && isFloat(dtype) && x.literal()->real(0) != x.literal()->integer(0);
    std::optional<Size> size = isCut ? std::nullopt : x.asSize();
    return size && isWithin(*size, largestNumerator) ? size : std::nullopt;
  };
  std::optional<Size> first = asWhole(onTrue), second = asWhole(onFalse);
  if (!first || !second)
    return Obstacle{"it chooses by a size between fractions or huge numbers"};
  Size chosen = selectInteger(condition, *first, *second);
  if (!isFloat(dtype))
    return checkInteger(chosen, dtype);
  return isTooIntricate(chosen) ? Obstacle{describeIntricacy()} : Number::ofSize(chosen, dtype);
}

} // namespace

Number Number::ofSize(const Size &size, DType dtype) {
  if (!size.isFixed())
    return Formula{size};
  Tensor scalar(dtype, {});
  scalar.setInteger(0, size.constant());
  return scalar;
}

std::optional<Size> Number::asSize() const {
  if (literal())
    return literal()->integer(0);
  bool isWhole = formula() && formula()->accuracy == Accuracy::Exact && formula()->denominator == 1;
  return isWhole ? std::optional(formula()->numerator) : std::nullopt;
}

Number NumberArithmetic::combine(ReduceKind kind, DType dtype, const Number &lhs,
                                 const Number &rhs) {
  std::optional<Size> a = lhs.asSize(), b = rhs.asSize();
  if (!a || !b)
    return a ? rhs : lhs;
  if (kind == ReduceKind::Sum || kind == ReduceKind::Product) {
    if (!isWithin(*a, largestInteger) || !isWithin(*b, largestInteger))
      return describeOverflow(dtype);
    return checkInteger(kind == ReduceKind::Sum ? *a + *b : *a * *b, dtype);
  }
  return checkInteger(kind == ReduceKind::Max ? maxOf(*a, *b) : minOf(*a, *b), dtype);
}

Number NumberArithmetic::apply(Operation *op, ArrayRef<Number> operands) {
  if (isa<SelectOp>(op) && operands[0].literal())
    return operands[operands[0].literal()->integer(0) != 0 ? 1 : 2];
  for (const Number &operand : operands)
    if (operand.obstacle())
      return operand;
  if (llvm::all_of(operands, std::mem_fn(&Number::literal)))
    return applyToLiterals(op, operands);
  if (isa<SelectOp>(op))
    return selectNumber(*operands[0].formula(), operands[1], operands[2],
                        dtypeOf(op->getResult(0)));

  if (!isFloat(dtypeOf(op->getOperand(0))))
    return applyToIntegers(
        op, llvm::map_to_vector(operands, [](const Number &x) { return x.asSize().value_or(0); }));
  SmallVector<Formula, 2> reals;
  for (const Number &operand : operands) {
    std::optional<Formula> real =
        operand.literal() ? findFraction(*operand.literal()) : *operand.formula();
    if (!real)
      return Obstacle{llvm::formatv("{0:e} is no simple fraction", operand.literal()->real(0))};
    reals.push_back(*real);
  }
  return applyToReals(op, reals);
}

Number NumberArithmetic::applyToReals(Operation *op, ArrayRef<Formula> operands) {
  DType own = dtypeOf(op->getOperand(0)), dtype = dtypeOf(op->getResult(0));
  // An op with one operand takes 0 for the other.
  Formula x = operands[0], y = operands.size() > 1 ? operands[1] : Formula();
  Size left = x.numerator * y.denominator, right = y.numerator * x.denominator;
  Size below = x.denominator * y.denominator;
  auto derive = [&](const Size &above, const Size &divisor, double (*function)(double, double)) {
    return deriveFraction(above, divisor, function, x, y, own);
  };
  auto test = [&](Predicate predicate) {
    // In f64, a difference of floats has the sign that it would have exactly.
    Number gap = deriveFraction(left - right, below, SubOp::onReals, x, y, DType::F64);
    if (!gap.formula())
      return gap;
    return confirm(decide(predicate, left - right), DType::Bool, *gap.formula(), [&](double it) {
      return static_cast<double>(decide(predicate, (it > 0) - (it < 0)).constant());
    });
  };
  int64_t sign = right.max() < 0 ? -1 : 1;
  return llvm::TypeSwitch<Operation *, Number>(op)
      .Case([&](AddOp) { return derive(left + right, below, AddOp::onReals); })
      .Case([&](SubOp) { return derive(left - right, below, SubOp::onReals); })
      .Case([&](MulOp) { return derive(x.numerator * y.numerator, below, MulOp::onReals); })
      .Case([&](DivOp) { return derive(left * sign, right * sign, DivOp::onReals); })
      .Case([&](MaxOp) { return derive(maxOf(left, right), below, MaxOp::onReals); })
      .Case([&](MinOp) { return derive(minOf(left, right), below, MinOp::onReals); })
      .Case([&](ReluOp) { return derive(maxOf(left, 0), below, MaxOp::onReals); })
      .Case([&](NegOp) { return derive(-left, below, [](double a, double) { return -a; }); })
      .Case([&](AbsOp) {
        return derive(magnitudeOf(left), below, [](double a, double) { return std::abs(a); });
      })
      .Case([&](ModOp) -> Number {
        if (right.min() < 1)
          return Obstacle{"the divisor " + right.str() + " may not be positive"};
        return derive(left % right, below, ModOp::onReals);
      })
      .Case([&](FloorOp) { return confirm(left / below, dtype, x, FloorOp::onReals); })
      .Case([&](CompareOp compare) { return test(compare.getPredicate()); })
      .Case([&](CastOp) -> Number {
        if (isFloat(dtype))
          return dtype == DType::F64 ? x : roundFormula(x, dtype);
        if (dtype == DType::Bool)
          return test(Predicate::Ne);
        return confirm(divideTruncating(left, below), dtype, x,
                       [](double real) { return std::trunc(real); });
      })
      .Default(describeUnfollowed);
}

Number NumberArithmetic::confirm(const Size &exact, DType dtype, const Formula &real,
                                 function_ref<double(double)> finish) {
  constexpr int64_t mostTrials = 1 << 22;
  Number result = checkInteger(exact, isFloat(dtype) ? DType::I64 : dtype);
  if (result.obstacle())
    return result;
  result = Number::ofSize(exact, dtype);
  // One rounding moves a fraction with so small a numerator by less than its distance from a whole
  // number.
  if (real.accuracy != Accuracy::Approximate)
    return result;

  DimensionValues values;
  Size trials = 1;
  for (const Dimension &dimension : real.dimensions) {
    values[dimension.name] = dimension.min;
    trials *= dimension.max - dimension.min + 1;
  }
  if (trials.constant() > std::min(mostTrials, trialsLeft))
    return Obstacle{"it is rounded as a float, and there are too many sizes to try them all"};
  trialsLeft -= trials.constant();
  do {
    if (finish(real.compute(values)) == static_cast<double>(exact.evaluate(values)))
      continue;
    auto describe = [&](const Dimension &it) {
      return it.name + " = " + std::to_string(values[it.name]);
    };
    return Obstacle{llvm::formatv("rounded as a float, it is not {0} when {1}", exact,
                                  llvm::join(llvm::map_range(real.dimensions, describe), " and "))};
  } while (advanceRun(values, real.dimensions));
  return result;
}

} // namespace ingot
