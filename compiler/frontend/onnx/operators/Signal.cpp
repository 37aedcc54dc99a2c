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

/// cos(2 pi * (steps / length + quarters / 4)).
Expr cosineAt(Expr steps, int64_t length, Operand quarters) {
  auto size = static_cast<double>(length);
  Expr turns = apply<ModOp>(steps, size).cast(DType::F64) / size;
  return apply<CosOp>((turns * 4 + quarters) * (std::numbers::pi / 2));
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

/// The same in two steps, after Cooley and Tukey. `x` is [rows, length, parts], and `few` divides
/// that length.
Expr multiplyInTwoSteps(Expr x, Rotation rotation, int64_t few, int64_t frequencies,
                        int64_t outputParts) {
  ExprBuilder &b = x.builder();
  Size rows = x.sizes()[0];
  int64_t many = rotation.length / few, rounds = ceilDiv(frequencies, few);
  Expr coarse = x.reshape({rows, few, many, x.sizes()[2]}).moveAxis(1, 2);
  coarse = multiplyByWaves(coarse, {few, rotation.sign}, few, 2);

  Expr time = positions(b, many, 0, 3) * rotation.sign, steps = time * positions(b, few, 1, 3);
  Expr kept = coarse * cosineAt(steps, rotation.length, 0).cast(x.dtype());
  Expr crossed =
      cosineAt(steps, rotation.length, 1 - 2 * positions(b, 2, 2, 3, DType::F64)).cast(x.dtype());
  Expr turned = kept + crossed * reverse(coarse, 3);

  return multiplyByWaves(turned.moveAxis(1, 2), {many, rotation.sign}, rounds, outputParts)
      .moveAxis(1, 2)
      .reshape({rows, rounds * few, outputParts})
      .sliceAxis(1, 0, frequencies);
}

/// Transforms the last axis but one of `x`, whose last holds one or both parts of each number.
Expr transform(Node &n, Expr x, int64_t length, bool isInverse, bool isOneSided) {
  constexpr int64_t longestInOneStep = 128, longestFactor = 1 << 13;
  int64_t few = 1;
  for (int64_t i = 2; length > longestInOneStep && i <= longestFactor && i * i <= length; ++i)
    few = length % i == 0 ? i : few;
  if (!n.ok() ||
      !n.require(length > 0 && length / few <= longestFactor,
                 "the length must be a product of two numbers from 1 to " + Twine(longestFactor)) ||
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
  Expr padded = rows.pad({0, 0, 0}, {0, length - inputs, 0});
  if (!n.ok())
    return x;
  Expr y = few == 1 ? multiplyByWaves(rows, rotation, outputs, outputParts)
                    : multiplyInTwoSteps(padded, rotation, few, outputs, outputParts);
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
  table.add("DFT", expandDft);
  table.add("STFT", expandStft);
}

} // namespace ingot::onnx
