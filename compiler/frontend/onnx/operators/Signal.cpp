// Windows and Fourier transforms. A transform is one or two products with matrices that are
// hoisted.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Einsum.h"
#include "ops/compose/Quantity.h"

#include <numbers>

namespace ingot::onnx {
namespace {

/// The sum of `coefficients[k] * cos(k * angle)` over one turn.
Results cosineWindow(Node &n, ArrayRef<double> coefficients) {
  Size size = n.inputSize(0);
  Quantity period(n.b, size - static_cast<int>(!n.flag("periodic", true)));
  Expr angle = n.b.iota(size).cast(DType::F64);
  angle = angle * (2 * std::numbers::pi / period).like(angle);
  Expr total = angle.filled(coefficients[0]);
  for (auto [k, coefficient] : llvm::drop_begin(llvm::enumerate(coefficients)))
    total = total + apply<CosOp>(angle * static_cast<double>(k)) * coefficient;
  return total.cast(n.dtype("output_datatype"));
}

Results expandHammingWindow(Node &n) {
  double alpha = n.opset >= 29 ? 0.54 : 25.0 / 46;
  return cosineWindow(n, {n.real("alpha", alpha), -n.real("beta", 1 - alpha)});
}

Results expandMelWeightMatrix(Node &n) {
  int64_t bands = n.constantInteger(0), length = n.constantInteger(1), rate = n.constantInteger(2);
  if (!n.require(bands >= 0 && length >= 0 && rate > 0, "its sizes and its rate must be positive"))
    return {};
  auto melOf = [&](size_t input) { return apply<Log1pOp>(n.scalar(input).cast(DType::F64) / 700); };
  Expr step = (melOf(4) - melOf(3)) / static_cast<double>(bands + 2);
  Expr hertz = apply<Expm1Op>(n.b.iota(bands + 2).cast(DType::F64) * step + melOf(3)) * 700;
  Expr edges = apply<FloorOp>(hertz * static_cast<double>(length + 1) / static_cast<double>(rate));
  Expr low = edges.sliceAxis(0, 0, bands), peak = edges.sliceAxis(0, 1, bands),
       high = edges.sliceAxis(0, 2, bands);
  Expr bin = positions(n.b, length / 2 + 1, 0, 2, DType::F64);
  Expr slope = select(bin < peak, (bin - low) / (peak - low), (high - bin) / (high - peak));
  return select(equal(bin, peak), 1, apply<MaxOp>(slope, 0)).cast(n.dtype("output_datatype"));
}

/// cos(2 pi * (steps / length + quarters / 4)).
Expr cosineAt(Expr steps, int64_t length, Operand quarters) {
  auto size = static_cast<double>(length);
  Expr turns = apply<ModOp>(steps, size).cast(DType::F64) / size;
  Expr angle = turns * 4 + quarters;
  // A part that should be zero must not get a sign from the rounding of pi.
  return select(equal(apply<ModOp>(angle, 2), 1), 0, apply<CosOp>(angle * (std::numbers::pi / 2)));
}

/// How a transform turns: by `sign / length` of a turn for each step of time and of frequency.
struct Rotation {
  int64_t length;
  double sign;
};

/// From [..., times, parts] to [..., frequencies, outputParts], by one product.
Expr multiplyByWaves(Expr x, Rotation rotation, int64_t frequencies, int64_t outputParts) {
  ExprBuilder &b = x.builder();
  if (b.failed())
    return x;
  Sizes others = x.sizes().dropBack(2);
  Size times = x.sizes()[x.rank() - 2], parts = x.sizes().back();
  // An imaginary part is a quarter turn.
  Expr time = positions(b, times, 0, 4) * rotation.sign,
       ahead = positions(b, parts, 1, 4, DType::F64);
  Expr steps = time * positions(b, frequencies, 2, 4);
  Expr matrix =
      cosineAt(steps, rotation.length, ahead - positions(b, outputParts, 3, 4, DType::F64));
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
Expr transformRows(Expr x, Rotation rotation, int64_t frequencies, int64_t outputParts);

/// After Cooley and Tukey. `few` divides the length.
Expr transformByFactor(Expr x, Rotation rotation, int64_t few, int64_t frequencies,
                       int64_t outputParts) {
  ExprBuilder &b = x.builder();
  Size rows = x.sizes()[0], parts = x.sizes()[2];
  int64_t many = rotation.length / few, rounds = ceilDiv(frequencies, few);
  Expr coarse =
      x.pad({0, 0, 0}, {0, rotation.length - x.sizes()[1], 0}).reshape({rows, few, many, parts});
  coarse = multiplyByWaves(coarse.moveAxis(1, 2), {few, rotation.sign}, few, 2);
  Expr time = positions(b, many, 0, 3) * rotation.sign;
  Expr turned = turn(coarse, time * positions(b, few, 1, 3), rotation.length);
  Expr fine = turned.moveAxis(1, 2).reshape({rows * few, many, 2});
  return transformRows(fine, {many, rotation.sign}, rounds, outputParts)
      .reshape({rows, few, rounds, outputParts})
      .moveAxis(1, 2)
      .reshape({rows, rounds * few, outputParts})
      .sliceAxis(1, 0, frequencies);
}

/// After Bluestein: a convolution with a chirp, by transforms whose length is a power of two.
Expr transformByChirp(Expr x, Rotation rotation, int64_t frequencies, int64_t outputParts) {
  ExprBuilder &b = x.builder();
  auto padded = static_cast<int64_t>(llvm::PowerOf2Ceil(2 * rotation.length));
  auto chirp = [&](Expr numbers, double sign) {
    if (b.failed())
      return numbers;
    Expr time = positions(b, numbers.sizes()[1], 1, 3);
    time = apply<MinOp>(time, static_cast<double>(padded) - time);
    return turn(numbers, time * time * sign, 2 * rotation.length);
  };
  Expr ones = literal(b, x.dtype(), {1 / static_cast<double>(padded), 0})
                  .alongAxis(2, 3)
                  .broadcast({1, padded, 2});
  Expr filter = transformRows(chirp(ones, -rotation.sign), {padded, -1}, padded, 2);
  Expr signal = transformRows(chirp(x.pad({0, 0, 0}, {0, 0, 2 - x.sizes()[2]}), rotation.sign),
                              {padded, -1}, padded, 2);
  Expr crossed = reverse(signal, 2) * literal(b, x.dtype(), {-1, 1});
  Expr filtered = signal * filter.sliceAxis(2, 0, 1) + crossed * filter.sliceAxis(2, 1, 1);
  return chirp(transformRows(filtered, {padded, 1}, frequencies, 2), rotation.sign)
      .sliceAxis(2, 0, outputParts);
}

Expr transformRows(Expr x, Rotation rotation, int64_t frequencies, int64_t outputParts) {
  // Up to these lengths one product is faster than the steps that it would take.
  constexpr int64_t longestUnfactored = 128, longestWithoutChirp = 1024, largestFactor = 32;
  if (x.builder().failed())
    return x;
  int64_t length = rotation.length, few = 1;
  for (int64_t i = 2; length > longestUnfactored && i <= largestFactor && i * i <= length; ++i)
    few = length % i == 0 ? i : few;
  if (few > 1)
    return transformByFactor(x, rotation, few, frequencies, outputParts);
  return (length > longestWithoutChirp ? transformByChirp
                                       : multiplyByWaves)(x, rotation, frequencies, outputParts);
}

/// Transforms the last axis but one of `x`, whose last holds one or both parts of each number.
Expr transform(Node &n, Expr x, int64_t length, bool isInverse, bool isOneSided) {
  constexpr int64_t longest = 1 << 26;
  if (!n.require(length > 0 && length <= longest,
                 "the length must be from 1 to " + Twine(longest)) ||
      !n.require(llvm::is_contained({1, 2}, n.fixed(x.sizes().back(), "its last axis")),
                 "the last axis must have size 1 or 2"))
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
    Expr isEnd = equal(apply<ModOp>(positions(n.b, inputs, 1, 3) * 2, size), 0);
    rows = select(isEnd, rows, rows * 2);
  }
  rows = isInverse ? rows / size : rows;
  Rotation rotation{length, isInverse ? 1.0 : -1.0};
  Expr y = transformRows(rows, rotation, outputs, outputParts);
  return y.reshape(Sizes::join({others, outputs, outputParts})).cast(x.dtype());
}

Results expandDft(Node &n) {
  int64_t rank = n[0].rank(),
          axis = n.resolve(n.opset < 20 ? n.integer("axis", 1) : n.constantInteger(2, -2), rank);
  if (!n.require(axis < rank - 1, "the last axis holds the parts of each number"))
    return {};
  bool isInverse = n.flag("inverse"), isOneSided = n.flag("onesided");
  Size size = n[0].sizes()[axis];
  int64_t length =
      n.fixed(n.inputSize(1, isInverse && isOneSided ? 2 * (size - 1) : size), "its length");
  return transform(n, n[0].moveAxis(axis, rank - 2), length, isInverse, isOneSided)
      .moveAxis(rank - 2, axis);
}

Results expandStft(Node &n) {
  if (!n.hasRank(0, 2, 3))
    return {};
  // PyTorch leaves out the last axis of a real signal.
  Expr signal = n[0].rank() == 2 ? insertAxis(n[0], 2) : n[0];
  int64_t step = n.constantInteger(1), parts = n.fixed(signal.sizes()[2], "its last axis");
  int64_t length =
      n.fixed(n.inputSize(3, n[2] ? n[2].count() : signal.sizes()[1]), "the length of a frame");
  Expr frames = signal.windows({1, length, parts}, {1, step, 1});
  if (!n.ok() || !n.hasShape(2, length))
    return {};
  frames = frames.reshape(Sizes::join({frames.sizes().takeFront(2), length, parts}));
  return transform(n, n[2] ? frames * insertAxis(n[2], 1) : frames, length, /*isInverse=*/false,
                   n.flag("onesided", true));
}

} // namespace

void addSignalOperators(OperatorTable &table) {
  table.add("HannWindow", [](Node &n) { return cosineWindow(n, {0.5, -0.5}); });
  table.add("BlackmanWindow", [](Node &n) { return cosineWindow(n, {0.42, -0.5, 0.08}); });
  table.add("HammingWindow", expandHammingWindow);
  table.add("MelWeightMatrix", expandMelWeightMatrix);
  table.add("DFT", expandDft);
  table.add("STFT", expandStft);
}

} // namespace ingot::onnx
