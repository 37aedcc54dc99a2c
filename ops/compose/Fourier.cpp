#include "ops/compose/Fourier.h"

#include "ops/compose/Einsum.h"

#include <numbers>

namespace ingot {

namespace {

/// cos(2 pi * (steps / length + quarters / 4)).
Expr cosineAt(Expr steps, int64_t length, Operand quarters) {
  auto size = static_cast<double>(length);
  Expr turns = apply<ModOp>(steps, size).cast(DType::F64) / size;
  Expr angle = turns * 4 + quarters;
  // A part that should be zero must not get a sign from the rounding of pi.
  return select(equal(apply<ModOp>(angle, 2), 1), 0, apply<CosOp>(angle * (std::numbers::pi / 2)));
}

/// How a transform turns: by `sign / length` of a turn for each step of time and of frequency.
struct Turning {
  int64_t length;
  double sign;
};

/// From [..., times, parts] to [..., frequencies, outputParts], by one product.
Expr multiplyByWaves(Expr x, Turning turning, int64_t frequencies, int64_t outputParts) {
  ExprBuilder &b = x.builder();
  if (b.failed())
    return x;
  Sizes others = x.sizes().dropBack(2);
  Size times = x.sizes()[x.rank() - 2], parts = x.sizes().back();
  // An imaginary part is a quarter turn.
  Expr time = positions(b, times, 0, 4) * turning.sign,
       ahead = positions(b, parts, 1, 4, DType::F64);
  Expr steps = time * positions(b, frequencies, 2, 4);
  Expr matrix =
      cosineAt(steps, turning.length, ahead - positions(b, outputParts, 3, 4, DType::F64));
  Expr rows = x.reshape(Sizes::join({others, times * parts}));
  return broadcastMatmul(rows,
                         matrix.reshape({times * parts, frequencies * outputParts}).cast(x.dtype()))
      .reshape(Sizes::join({others, frequencies, outputParts}));
}

/// The complex numbers of `x`, each turned by so many `steps` of a turn of `length`.
Expr turn(Expr x, Expr steps, int64_t length) {
  if (x.builder().failed())
    return x;
  Expr part = positions(x.builder(), 2, x.rank() - 1, x.rank(), DType::F64);
  return x * cosineAt(steps, length, 0).cast(x.dtype()) +
         reverse(x, x.rank() - 1) * cosineAt(steps, length, 1 - 2 * part).cast(x.dtype());
}

/// As `multiplyByWaves`, but in n log n. `x` is [rows, times, parts].
Expr transformRows(Expr x, Turning turning, int64_t frequencies, int64_t outputParts);

/// After Cooley and Tukey. `few` divides the length.
Expr transformByFactor(Expr x, Turning turning, int64_t few, int64_t frequencies,
                       int64_t outputParts) {
  ExprBuilder &b = x.builder();
  Size rows = x.sizes()[0], parts = x.sizes()[2];
  int64_t many = turning.length / few, rounds = ceilDiv(frequencies, few);
  Expr coarse =
      x.pad({0, 0, 0}, {0, turning.length - x.sizes()[1], 0}).reshape({rows, few, many, parts});
  coarse = multiplyByWaves(coarse.moveAxis(1, 2), {few, turning.sign}, few, 2);
  Expr time = positions(b, many, 0, 3) * turning.sign;
  Expr turned = turn(coarse, time * positions(b, few, 1, 3), turning.length);
  Expr fine = turned.moveAxis(1, 2).reshape({rows * few, many, 2});
  return transformRows(fine, {many, turning.sign}, rounds, outputParts)
      .reshape({rows, few, rounds, outputParts})
      .moveAxis(1, 2)
      .reshape({rows, rounds * few, outputParts})
      .sliceAxis(1, 0, frequencies);
}

/// After Bluestein: a convolution with a chirp, by transforms whose length is a power of two.
Expr transformByChirp(Expr x, Turning turning, int64_t frequencies, int64_t outputParts) {
  ExprBuilder &b = x.builder();
  auto padded = static_cast<int64_t>(llvm::PowerOf2Ceil(2 * turning.length));
  auto chirp = [&](Expr numbers, double sign) {
    if (b.failed())
      return numbers;
    Expr time = positions(b, numbers.sizes()[1], 1, 3);
    time = apply<MinOp>(time, static_cast<double>(padded) - time);
    return turn(numbers, time * time * sign, 2 * turning.length);
  };
  Expr ones = literal(b, x.dtype(), {1 / static_cast<double>(padded), 0})
                  .alongAxis(2, 3)
                  .broadcast({1, padded, 2});
  Expr filter = transformRows(chirp(ones, -turning.sign), {padded, -1}, padded, 2);
  Expr signal = transformRows(chirp(x.pad({0, 0, 0}, {0, 0, 2 - x.sizes()[2]}), turning.sign),
                              {padded, -1}, padded, 2);
  Expr crossed = reverse(signal, 2) * literal(b, x.dtype(), {-1, 1});
  Expr filtered = signal * filter.sliceAxis(2, 0, 1) + crossed * filter.sliceAxis(2, 1, 1);
  return chirp(transformRows(filtered, {padded, 1}, frequencies, 2), turning.sign)
      .sliceAxis(2, 0, outputParts);
}

Expr transformRows(Expr x, Turning turning, int64_t frequencies, int64_t outputParts) {
  // Up to these lengths one product is faster than the steps that it would take.
  constexpr int64_t longestUnfactored = 128, longestWithoutChirp = 1024, largestFactor = 32;
  if (x.builder().failed())
    return x;
  int64_t length = turning.length, few = 1;
  for (int64_t i = 2; length > longestUnfactored && i <= largestFactor && i * i <= length; ++i)
    few = length % i == 0 ? i : few;
  if (few > 1)
    return transformByFactor(x, turning, few, frequencies, outputParts);
  return (length > longestWithoutChirp ? transformByChirp
                                       : multiplyByWaves)(x, turning, frequencies, outputParts);
}

} // namespace

Expr fourierTransform(Expr x, int64_t length, bool isInverse, bool isOneSided) {
  constexpr int64_t longest = 1 << 26;
  ExprBuilder &b = x.builder();
  if (length <= 0 || length > longest)
    b.fail("the length of a Fourier transform must be from 1 to " + Twine(longest));
  if (!b.failed() && x.sizes().back() != 1 && x.sizes().back() != 2)
    b.fail("the last axis must have size 1 or 2");
  if (b.failed())
    return x;
  Sizes others = x.sizes().dropBack(2);
  int64_t half = length / 2 + 1;
  bool givesReals = isInverse && isOneSided;
  Size inputs = minOf(x.sizes()[x.rank() - 2], givesReals ? half : length);
  int64_t outputs = isOneSided && !isInverse ? half : length, outputParts = givesReals ? 1 : 2;
  auto size = static_cast<double>(length);

  Expr rows = groupAxes(x.widened(), x.rank() - 2, x.rank() - 1).sliceAxis(1, 0, inputs);
  // Each frequency but the two at the ends stands for its mirror image too.
  if (givesReals) {
    Expr isEnd = equal(apply<ModOp>(positions(b, inputs, 1, 3) * 2, size), 0);
    rows = select(isEnd, rows, rows * 2);
  }
  rows = isInverse ? rows / size : rows;
  Turning turning{length, isInverse ? 1.0 : -1.0};
  Expr y = transformRows(rows, turning, outputs, outputParts);
  return y.reshape(Sizes::join({others, outputs, outputParts})).cast(x.dtype());
}

} // namespace ingot
