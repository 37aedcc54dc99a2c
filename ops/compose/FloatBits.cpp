#include "ops/compose/FloatBits.h"

#include <cmath>

namespace ingot {
namespace {

using Specials = FloatFormat::Specials;

/// The numbers that follow from a format.
struct FloatCodes {
  explicit FloatCodes(FloatFormat format)
      : one(1 << format.fractionBits), sign(one << format.exponentBits),
        bias((1 << (format.exponentBits - 1)) -
             (format.specials == Specials::MinusZeroIsNan ? 0 : 1)),
        largest(sign - 1), nan(sign) {
    if (format.specials == Specials::Ieee) {
      largest -= one;
      nan = sign - one / 2;
    } else if (format.specials == Specials::LastIsNan) {
      nan = largest--;
    }
  }

  /// The lowest bit of the exponent, and the bit of the sign.
  int one, sign;
  int bias, largest, nan;
};

Expr bitcastTo(DType dtype, Expr x) {
  return x.builder().createAs<BitcastOp>(dtype, {}, x.value());
}

/// Of an f32 or f64.
Expr bitsOfFloat(Expr x) { return bitcastTo(x.dtype() == DType::F64 ? DType::I64 : DType::I32, x); }
int fractionBitsOf(DType real) { return real == DType::F64 ? 52 : 23; }
int biasOf(DType real) { return real == DType::F64 ? 1023 : 127; }

/// The exponent of a number that is not negative.
Expr exponentOf(Expr x) {
  return apply<ShiftRightOp>(bitsOfFloat(x), fractionBitsOf(x.dtype())) - biasOf(x.dtype());
}

Expr powerOfTwo(Expr exponent, DType real) {
  return bitcastTo(real, apply<ShiftLeftOp>(exponent + biasOf(real), fractionBitsOf(real)));
}

/// As an f32 or f64 that has the same value.
Expr asWideFloat(Expr x) { return isFloat(x.dtype()) ? x.widened() : x.cast(DType::F64); }

} // namespace

Expr decodeFloats(Expr codes, FloatFormat format) {
  FloatCodes known(format);
  codes = codes.cast(DType::I32);
  if (format.fractionBits == 0) {
    Expr power = select(equal(codes, 0), 0x1p-127, powerOfTwo(codes - known.bias, DType::F32));
    return select(equal(codes, known.nan), NAN, power);
  }
  Expr magnitude = apply<BitAndOp>(codes, known.sign - 1);
  Expr exponent = apply<MaxOp>(apply<ShiftRightOp>(magnitude, format.fractionBits), 1) - 1;
  Expr units = (magnitude - exponent * known.one).cast(DType::F32);
  Expr x = units * powerOfTwo(exponent + (1 - known.bias - format.fractionBits), DType::F32);
  if (format.specials == Specials::MinusZeroIsNan)
    x = select(equal(codes, known.nan), NAN, x);
  else
    x = select(magnitude > known.largest, NAN, x);
  if (format.specials == Specials::Ieee)
    x = select(equal(magnitude, known.largest + 1), HUGE_VAL, x);
  return select(codes >= known.sign, -x, x);
}

Expr encodeFloats(Expr x, FloatFormat format, bool saturates) {
  FloatCodes known(format);
  x = asWideFloat(x);
  double beyondAll = std::ldexp(1.0, (1 << format.exponentBits) - known.bias);
  Expr magnitude = select(isNan(x), 0, apply<MinOp>(apply<AbsOp>(x), beyondAll));
  Expr exponent = apply<MaxOp>(exponentOf(magnitude), 1 - known.bias);
  Expr units = roundToEven(magnitude * powerOfTwo(format.fractionBits - exponent, x.dtype()));
  Expr code = (exponent + (known.bias - 1)) * known.one + units.cast(exponent.dtype());
  // The code after the largest is that of infinity or of NaN.
  bool overflows = !saturates && format.specials != Specials::None;
  code = select(isNan(x), known.nan, apply<MinOp>(code, known.largest + (overflows ? 1 : 0)));
  Expr hasSign = (bitsOfFloat(x) < 0) & (code < known.sign);
  if (format.specials == Specials::MinusZeroIsNan)
    hasSign = hasSign & (code > 0);
  return select(hasSign, code + known.sign, code);
}

Expr encodePowersOfTwo(Expr x, PowerRounding rounding, bool saturates) {
  constexpr int bias = 127, nan = 255;
  Expr magnitude = apply<AbsOp>(x.cast(DType::F64)), exponent = exponentOf(magnitude);
  Expr below = powerOfTwo(exponent, DType::F64);
  if (rounding != PowerRounding::Down)
    exponent =
        exponent + (rounding == PowerRounding::Up ? magnitude > below : magnitude >= below * 1.5)
                       .cast(DType::I64);
  return select(magnitude < HUGE_VAL, clamp(exponent + bias, 0, saturates ? nan - 1 : nan), nan);
}

Expr reinterpret(Expr x, DType dtype) {
  constexpr FloatFormat half{5, 10, Specials::Ieee};
  if (x.dtype() == dtype)
    return x;
  if (x.dtype() == DType::F16)
    x = encodeFloats(x, half, /*saturates=*/false);
  else if (x.dtype() == DType::BF16)
    x = apply<ShiftRightOp>(bitsOfFloat(x.widened()), 16);
  else if (isFloat(x.dtype()))
    x = bitsOfFloat(x);

  if (dtype == DType::F16)
    x = decodeFloats(x.cast(DType::U16), half);
  else if (dtype == DType::BF16)
    x = bitcastTo(DType::F32, apply<ShiftLeftOp>(x.cast(DType::I32), 16));
  else if (isFloat(dtype))
    x = bitcastTo(dtype, x.cast(dtype == DType::F64 ? DType::I64 : DType::I32));
  return x.cast(dtype);
}

} // namespace ingot
