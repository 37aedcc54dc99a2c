// Between floats and their bits, also for formats that Ingot does not compute with.

#ifndef INGOT_OPS_COMPOSE_FLOATBITS_H
#define INGOT_OPS_COMPOSE_FLOATBITS_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// A sign, an exponent and a fraction. Without a fraction there is no sign and no zero either.
struct FloatFormat {
  enum class Specials : uint8_t { Ieee, LastIsNan, MinusZeroIsNan, None };

  int exponentBits, fractionBits;
  Specials specials;
};

/// The f32 numbers for `codes` of at most 16 bits.
Expr decodeFloats(Expr codes, FloatFormat format);
/// The codes nearest to `x`, as integers of 32 or 64 bits. Halves go to the even one. What is too
/// large becomes the largest if `saturates`, and otherwise infinity or NaN where there is one.
Expr encodeFloats(Expr x, FloatFormat format, bool saturates);

enum class PowerRounding : uint8_t { Up, Down, Nearest };
/// The same for the format that is only an exponent of 8 bits.
Expr encodePowersOfTwo(Expr x, PowerRounding rounding, bool saturates);

/// The bits of `x` as `dtype`, which has the same size. A NaN of 16 bits loses its payload.
Expr reinterpret(Expr x, DType dtype);

} // namespace ingot

#endif
