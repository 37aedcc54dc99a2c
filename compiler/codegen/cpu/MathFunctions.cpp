// The coefficients are minimax fits, lowest degree first, over the ranges that are named.

#include "compiler/codegen/cpu/MathFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cfloat>
#include <cmath>
#include <numbers>

namespace ingot::cpu {
namespace {

using Compare = arith::CmpFPredicate;

// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
constexpr double ln2High = 0.693359375, ln2Low = -2.1219444005469058e-4;
// The same for pi, whose first two parts give exact products with numbers of 22 bits.
constexpr double piHigh = 0x1.921fb54p1, piMiddle = 0x1.10b46118p-29, piLow = 0x1.313198a2e0370p-60;

/// Builds functions of a scalar or a vector. `takesF64` says which take more than f32.
class InlineMath {
public:
  /// `op` is what the C library would compute, for the functions that sometimes need it.
  InlineMath(const Builder &b, Type reals, Operation *op = nullptr)
      : op(op), b(b), reals(reals), isWide(mlir::getElementTypeOrSelf(reals).isF64()),
        fractionBits(isWide ? 52 : 23), exponentBias(isWide ? 1023 : 127),
        integers(withElement(mlir::IntegerType::get(reals.getContext(), isWide ? 64 : 32))) {}

  Value exp(Value x) {
    auto [n, fraction] = reduceExponent(isWide ? clamp(x, -746, 710) : clamp(x, -104, 89));
    // Two factors reach the subnormal numbers and infinity, where one could not.
    Value half = arith::ShRSIOp::create(b, n, integer(1));
    Value scaled = mul(add(fraction, real(1)), powerOfTwo(half));
    return mul(scaled, powerOfTwo(arith::SubIOp::create(b, n, half)));
  }

  Value expm1(Value x) {
    auto [n, fraction] = reduceExponent(isWide ? clamp(x, -40, 710) : clamp(x, -20, 89));
    // 2^n * (fraction + 1) - 1, halved so that 2^(bias + 1) is never formed.
    Value scale = powerOfTwo(arith::SubIOp::create(b, n, integer(1)));
    Value result = mul(fma(scale, fraction, sub(scale, real(0.5))), real(2));
    Value isTiny = holds(Compare::OLT, math::AbsFOp::create(b, x), std::ldexp(0.5, -fractionBits));
    return select(isTiny, x, result);
  }

  Value tanh(Value x) {
    if (isWide) {
      Value growth = expm1(mul(atMost(math::AbsFOp::create(b, x), 20), real(2)));
      return math::CopySignOp::create(b, arith::DivFOp::create(b, growth, add(growth, real(2))), x);
    }
    // A ratio of even polynomials for tanh(x) / x on [0, 9]. At this limit the result is exactly 1,
    // with fused multiply-add and without, and beyond it grows until it is clamped.
    constexpr double limit = 8.78125;
    Value square = atMost(mul(x, x), limit * limit);
    // Estrin's scheme, since the wait for each step limits the speed.
    Value fourth = mul(square, square);
    auto quartic = [&](double c1, double c2, double c3, double c4) {
      Value high = fma(real(c4), fourth, polynomial(square, {c2, c3}));
      return fma(high, fourth, polynomial(square, {1, c1}));
    };
    Value above = quartic(0.133839807, 0.00349899658, 2.06612709e-05, 1.34198337e-08);
    Value below = quartic(0.467173022, 0.0258902083, 0.00032910392, 7.80473415e-07);
    return clamp(arith::DivFOp::create(b, mul(x, above), below), -1, 1);
  }

  Value log(Value x) {
    Value isSubnormal = holds(Compare::OLT, x, FLT_MIN);
    Value bits = bitsOf(select(isSubnormal, mul(x, real(1 << fractionBits)), x));
    // x = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    Value shifted = arith::SubIOp::create(b, bits, bitsOf(real(1 / std::numbers::sqrt2)));
    Value exponent = arith::ShRSIOp::create(b, shifted, integer(fractionBits));
    Value f = sub(fromBits(arith::SubIOp::create(b, bits, toExponentField(exponent))), real(1));
    Value n = sub(arith::SIToFPOp::create(b, reals, exponent),
                  select(isSubnormal, real(fractionBits), real(0)));

    Value curve = polynomial(f, {-0.499999892, 0.333333083, -0.25001522, 0.200030156, -0.166111503,
                                 0.141634692, -0.132087955, 0.130048319, -0.0782337753});
    Value small = fma(mul(f, f), curve, mul(n, real(ln2Low)));
    Value result = fma(n, real(ln2High), add(f, small));
    result = select(holds(Compare::OEQ, x, HUGE_VAL), x, result);
    result = select(holds(Compare::OEQ, x, 0), real(-HUGE_VAL), result);
    return select(holds(Compare::ULT, x, 0), real(NAN), result);
  }

  Value log1p(Value x) {
    // The first-order term restores what rounding `1 + x` lost.
    Value sum = add(x, real(1)), lost = sub(x, sub(sum, real(1)));
    Value correction = arith::DivFOp::create(b, lost, sum);
    correction = select(holds(Compare::UNO, correction, 0), real(0), correction);
    return select(holds(Compare::OEQ, sum, 1), x, add(log(sum), correction));
  }

  Value erf(Value x) {
    // erf(x) / x as a polynomial in x^2 on [0, 1], and log(1 - erf(x)) in x - 1 on [1, 4].
    Value near = mul(x, polynomial(mul(x, x), {1.12837917, -0.376126258, 0.112835851, -0.0268538119,
                                               0.00518832767, -0.000801019351, 7.85386097e-05}));
    Value magnitude = math::AbsFOp::create(b, x);
    Value decay = polynomial(sub(clamp(magnitude, 1, 4), real(1)),
                             {-1.84960552, -2.63896682, -0.843118336, -0.0415006884, 0.00989089223,
                              -0.00182616346, 0.000185574071});
    auto [n, fraction] = reduceExponent(decay);
    Value far = fma(sub(real(-1), fraction), powerOfTwo(n), real(1));
    far = select(holds(Compare::OGE, magnitude, 4), real(1), far);
    return select(holds(Compare::OGT, magnitude, 1), math::CopySignOp::create(b, far, x), near);
  }

  Value sigmoid(Value x) {
    // Both sides of 1 / (1 + exp(-x)) are scaled, so that the subnormal results need no infinity.
    constexpr int shift = -32;
    Value bounded = clamp(x, -105, 20), scale = real(std::ldexp(1, shift));
    Value shifter = real(std::ldexp(1.5, fractionBits) + exponentBias + shift);
    Value shifted = fma(bounded, real(-std::numbers::log2e), shifter), n = sub(shifted, shifter);
    // exp(-r) for |r| up to ln(2) / 2.
    Value decay =
        polynomial(fma(n, real(ln2Low), fma(n, real(ln2High), bounded)),
                   {1, -0.999999707, 0.499991482, -0.166676376, 0.0418981148, -0.00829029085});
    return arith::DivFOp::create(b, scale,
                                 fma(decay, fromBits(toExponentField(bitsOf(shifted))), scale));
  }

  /// Only for GELU, so the error is small beside 1, but not beside the result.
  Value normalShare(Value x) {
    // The tail is the eighth power of a polynomial's reciprocal, fitted on [0, 6.5]. Just below 1,
    // where that starts, its steps round least.
    constexpr double start = 0.875;
    Value magnitude = math::AbsFOp::create(b, x);
    Value growth =
        mul(magnitude, polynomial(magnitude, {0.0872683649, 0.039170662, 0.00757470336,
                                              0.000777100209, 0.000159233883, 5.96207514e-05,
                                              -9.15473761e-06, 2.09788625e-06}));
    Value square = fma(growth, add(growth, real(2 * start)), real(start * start));
    Value fourth = mul(square, square);
    Value rest =
        sub(real(1), arith::DivFOp::create(b, real(std::pow(start, 8) / 2), mul(fourth, fourth)));
    // Taking the tail back from `rest` leaves no subnormal number.
    Value isNegative = arith::CmpIOp::create(b, arith::CmpIPredicate::slt, bitsOf(x), integer(0));
    return select(isNegative, sub(real(1), rest), rest);
  }

  /// Only for the weights of an attention, where x is at most 0. Those below 2^-100 become 0, since
  /// subnormal numbers would slow the product that follows.
  Value exp2(Value x) {
    x = atLeast(x, -101);
    Value shifter = real(1.5 * (1 << fractionBits) + exponentBias), shifted = add(x, shifter);
    // 2^r for |r| up to 1/2.
    Value power =
        polynomial(sub(x, sub(shifted, shifter)),
                   {1, 0.693146978, 0.24022242, 0.0555073376, 0.00967151657, 0.00132647369});
    Value scale =
        select(holds(Compare::OLT, x, -100), real(0), fromBits(toExponentField(bitsOf(shifted))));
    return mul(power, scale);
  }

  Value sin(Value x) { return isWide ? wideSineAhead(x, 0) : sineAhead(x, 0); }
  Value cos(Value x) { return isWide ? wideSineAhead(x, 0.5) : sineAhead(x, 0.5); }

  Value atan(Value x) {
    // atan(z) / z as a polynomial in z^2 on [0, 1].
    Value magnitude = math::AbsFOp::create(b, x), isSteep = holds(Compare::OGT, magnitude, 1);
    Value z = select(isSteep, arith::DivFOp::create(b, real(1), magnitude), magnitude);
    Value angle =
        mul(z, polynomial(mul(z, z), {1, -0.333331527, 0.199937728, -0.142110549, 0.10666003,
                                      -0.0755221055, 0.0432118146, -0.0163678983, 0.00292068452}));
    return math::CopySignOp::create(
        b, select(isSteep, sub(real(std::numbers::pi / 2), angle), angle), x);
  }

  Value fmod(Value x) {
    // In f64 every step is exact, while the quotient has few enough bits.
    Value dividend = widened(x), divisor = widened(op->getOperand(1));
    Value quotient = arith::DivFOp::create(b, dividend, divisor);
    Value isHard = holds(Compare::UGE, math::AbsFOp::create(b, narrowed(quotient)), 0x1p27);
    Value whole = arith::FPToSIOp::create(b, integers, select(isHard, wide(0), quotient));
    Value rest =
        narrowed(sub(dividend, mul(arith::SIToFPOp::create(b, divisor.getType(), whole), divisor)));
    isHard = arith::OrIOp::create(b, isHard, holds(Compare::UNO, rest, 0));
    return unlessHard(isHard, math::CopySignOp::create(b, rest, x));
  }

private:
  /// sin(x + halfTurns * pi).
  Value sineAhead(Value x, double halfTurns) {
    Value exact = widened(x), shifter = wide(0x1.8p52);
    Value shifted = add(fma(exact, wide(std::numbers::inv_pi), wide(halfTurns)), shifter);
    Value turns = sub(sub(shifted, shifter), wide(halfTurns));
    Value r = narrowed(fma(turns, wide(-piMiddle - piLow), fma(turns, wide(-piHigh), exact)));
    // sin(r) / r as a polynomial in r^2, for |r| up to pi / 2.
    Value sine = mul(r, polynomial(mul(r, r), {1, -0.166666595, 0.00833306543, -0.000198095389,
                                               2.60563096e-06}));
    Value count = arith::BitcastOp::create(b, withElement(b.getI64Type()), shifted);
    Value sign = arith::ShLIOp::create(b, arith::TruncIOp::create(b, integers, count), integer(31));
    return unlessHard(holds(Compare::OGT, math::AbsFOp::create(b, x), 0x1p22),
                      clamp(fromBits(arith::XOrIOp::create(b, bitsOf(sine), sign)), -1, 1));
  }

  Value wideSineAhead(Value x, double halfTurns) {
    Value shifter = real(0x1.8p52);
    Value shifted = add(fma(x, real(std::numbers::inv_pi), real(halfTurns)), shifter);
    Value turns = sub(sub(shifted, shifter), real(halfTurns)), r = x;
    for (double part : {piHigh, piMiddle, piLow})
      r = fma(turns, real(-part), r);
    SmallVector<double> series{1};
    for (int degree = 3; degree <= 21; degree += 2)
      series.push_back(-series.back() / (degree * (degree - 1)));
    Value sine = mul(r, polynomial(mul(r, r), series));
    Value sign = arith::ShLIOp::create(b, bitsOf(shifted), integer(63));
    // Very near a root, even three parts of pi are too few.
    Value size = math::AbsFOp::create(b, x), lost = mul(size, real(0x1p-57));
    Value isNearRoot = holds(Compare::OLT, sub(math::AbsFOp::create(b, r), lost), 0);
    return unlessHard(arith::OrIOp::create(b, holds(Compare::OGT, size, 0x1p22), isNearRoot),
                      clamp(fromBits(arith::XOrIOp::create(b, bitsOf(sine), sign)), -1, 1));
  }

  /// `result`, but for the rare lanes that need the C library.
  Value unlessHard(Value isHard, Value result) {
    Value any = isa<ShapedType>(reals) ? anyLane(b, isHard) : isHard;
    auto choice = scf::IfOp::create(b, reals, any, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(choice.thenBlock());
    scf::YieldOp::create(b, select(isHard, b.clone(*op)->getResult(0), result));
    b.setInsertionPointToStart(choice.elseBlock());
    scf::YieldOp::create(b, result);
    return choice.getResult(0);
  }

  Type withElement(Type element) const {
    auto vector = dyn_cast<ShapedType>(reals);
    return vector ? vector.clone(element) : element;
  }
  Value constant(mlir::TypedAttr scalar) {
    if (auto vector = dyn_cast<ShapedType>(withElement(scalar.getType())))
      return arith::ConstantOp::create(b, mlir::DenseElementsAttr::get(vector, scalar));
    return arith::ConstantOp::create(b, scalar);
  }
  Value real(double value) {
    return constant(b.getFloatAttr(mlir::getElementTypeOrSelf(reals), value));
  }
  Value wide(double value) { return constant(b.getF64FloatAttr(value)); }
  Value integer(int value) {
    return constant(b.getIntegerAttr(mlir::getElementTypeOrSelf(integers), value));
  }
  Value widened(Value x) { return arith::ExtFOp::create(b, withElement(b.getF64Type()), x); }
  Value narrowed(Value x) { return arith::TruncFOp::create(b, reals, x); }
  Value add(Value x, Value y) { return arith::AddFOp::create(b, x, y); }
  Value sub(Value x, Value y) { return arith::SubFOp::create(b, x, y); }
  Value mul(Value x, Value y) { return arith::MulFOp::create(b, x, y); }
  Value fma(Value x, Value y, Value z) { return math::FmaOp::create(b, x, y, z); }
  Value holds(Compare predicate, Value x, double y) {
    return arith::CmpFOp::create(b, predicate, x, real(y));
  }
  Value select(Value condition, Value x, Value y) {
    return arith::SelectOp::create(b, condition, x, y);
  }
  Value bitsOf(Value x) { return arith::BitcastOp::create(b, integers, x); }
  Value fromBits(Value bits) { return arith::BitcastOp::create(b, reals, bits); }
  Value toExponentField(Value n) { return arith::ShLIOp::create(b, n, integer(fractionBits)); }
  Value powerOfTwo(Value n) {
    return fromBits(toExponentField(arith::AddIOp::create(b, n, integer(exponentBias))));
  }

  /// These keep NaN.
  Value atMost(Value x, double most) { return select(holds(Compare::OGT, x, most), real(most), x); }
  Value atLeast(Value x, double least) {
    return select(holds(Compare::OLT, x, least), real(least), x);
  }
  Value clamp(Value x, double least, double most) { return atMost(atLeast(x, least), most); }

  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = real(coefficients.back());
    for (double coefficient : llvm::reverse(coefficients.drop_back()))
      sum = fma(sum, x, real(coefficient));
    return sum;
  }

  /// The integer n and the `fraction` with exp(x) = 2^n * (1 + fraction).
  std::pair<Value, Value> reduceExponent(Value x) {
    // Adding this leaves the nearest integer in the low bits.
    Value shifter = real(std::ldexp(1.5, fractionBits));
    Value shifted = fma(x, real(std::numbers::log2e), shifter), n = sub(shifted, shifter);
    Value r = fma(n, real(-ln2Low), fma(n, real(-ln2High), x));
    // (exp(r) - 1 - r) / r^2 for |r| up to ln(2) / 2; for f64, by Taylor's series.
    SmallVector<double> series{0.5};
    for (int degree = 3; degree <= 13; ++degree)
      series.push_back(series.back() / degree);
    Value curve =
        isWide
            ? polynomial(r, series)
            : polynomial(r, {0.500000007, 0.16666538, 0.0416662665, 0.00836724679, 0.00139475981});
    return {arith::SubIOp::create(b, bitsOf(shifted), bitsOf(shifter)), fma(mul(r, r), curve, r)};
  }

  Operation *op;
  Builder b;
  Type reals;
  bool isWide;
  int fractionBits, exponentBias;
  Type integers;
};

using Function = Value (InlineMath::*)(Value);

Function findFunction(Operation *op) {
  return llvm::TypeSwitch<Operation *, Function>(op)
      .Case([](math::ExpOp) { return &InlineMath::exp; })
      .Case([](math::ExpM1Op) { return &InlineMath::expm1; })
      .Case([](math::TanhOp) { return &InlineMath::tanh; })
      .Case([](math::LogOp) { return &InlineMath::log; })
      .Case([](math::Log1pOp) { return &InlineMath::log1p; })
      .Case([](math::ErfOp) { return &InlineMath::erf; })
      .Case([](math::Exp2Op) { return &InlineMath::exp2; })
      .Case([](math::SinOp) { return &InlineMath::sin; })
      .Case([](math::CosOp) { return &InlineMath::cos; })
      .Case([](math::AtanOp) { return &InlineMath::atan; })
      .Case([](arith::RemFOp) { return &InlineMath::fmod; })
      .Default(Function());
}

bool takesF64(Operation *op) {
  return isa<math::ExpOp, math::ExpM1Op, math::TanhOp, math::SinOp, math::CosOp>(op);
}

} // namespace

Value inlineSigmoid(Builder &b, Value x) { return InlineMath(b, x.getType()).sigmoid(x); }
Value inlineNormalShare(Builder &b, Value x) { return InlineMath(b, x.getType()).normalShare(x); }

void expandMathFunctions(ModuleOp module) {
  module.walk([](Operation *op) {
    Function function = findFunction(op);
    if (!function && !isa<math::ErfcOp>(op))
      return;
    Value x = op->getOperand(0);
    Builder b(op->getLoc(), op);
    if (function && (mlir::getElementTypeOrSelf(x).isF32() || takesF64(op))) {
      op->getResult(0).replaceAllUsesWith((InlineMath(b, x.getType(), op).*function)(x));
    } else if (isa<arith::RemFOp>(op)) {
      return;
    } else {
      // These ops are named as their functions are in C.
      op->getResult(0).replaceAllUsesWith(callPerLane(b, op->getName().stripDialect(), x));
    }
    op->erase();
  });
}

void splitMultiplyAdds(ModuleOp module) {
  module.walk([](math::FmaOp op) {
    Builder b(op.getLoc(), op);
    Value product = arith::MulFOp::create(b, op.getA(), op.getB());
    op.replaceAllUsesWith(arith::AddFOp::create(b, product, op.getC()).getResult());
    op.erase();
  });
}

} // namespace ingot::cpu
