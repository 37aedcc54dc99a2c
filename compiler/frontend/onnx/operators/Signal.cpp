// Windows and Fourier transforms. A transform is a product with a matrix that is hoisted.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Einsum.h"

#include <numbers>

namespace ingot::onnx {
namespace {

/// The sum of `coefficients[k] * cos(k * angle)` over one turn.
Results cosineWindow(Node &n, ArrayRef<double> coefficients) {
  int64_t size = n.constantInteger(0);
  auto period = static_cast<double>(size - !n.flag("periodic", true));
  Expr angle = n.b.iota(size).cast(DType::F64) * (2 * std::numbers::pi / period),
       total = angle.filled(coefficients[0]);
  for (auto [k, coefficient] : llvm::drop_begin(llvm::enumerate(coefficients)))
    total = total + apply<CosOp>(angle * static_cast<double>(k)) * coefficient;
  return total.cast(n.dtype("output_datatype"));
}

Results expandHammingWindow(Node &n) {
  double alpha = n.opset >= 29 ? 0.54 : 25.0 / 46;
  return cosineWindow(n, {n.real("alpha", alpha), -n.real("beta", 1 - alpha)});
}

/// Transforms the last axis but one of `x`, whose last holds one or both parts of each number.
Expr transform(Node &n, Expr x, int64_t length, bool isInverse, bool isOneSided) {
  constexpr int64_t longest = 1 << 13;
  if (!n.ok() ||
      !n.require(length > 0 && length <= longest,
                 "the length must be from 1 to " + Twine(longest)) ||
      !n.require(x.shape().back() == 1 || x.shape().back() == 2,
                 "the last axis must have size 1 or 2"))
    return x;
  int64_t half = length / 2 + 1, parts = x.shape().back();
  bool givesReals = isInverse && isOneSided;
  int64_t inputs = std::min(x.shape()[x.rank() - 2], givesReals ? half : length);
  int64_t outputs = isOneSided && !isInverse ? half : length, outputParts = givesReals ? 1 : 2;
  auto size = static_cast<double>(length);

  // [inputs, parts, outputs, parts]. An imaginary part is a quarter turn.
  Expr input = positions(n.b, inputs, 0, 4),
       steps = apply<ModOp>(input * positions(n.b, outputs, 2, 4), size);
  Expr ahead = positions(n.b, parts, 1, 4, DType::F64),
       quarters = ahead - positions(n.b, outputParts, 3, 4, DType::F64);
  Expr turns = steps.cast(DType::F64) / (isInverse ? size : -size);
  Expr matrix =
      apply<CosOp>((turns + quarters / 4) * (2 * std::numbers::pi)) / (isInverse ? size : 1);
  // Each frequency but the two at the ends stands for its mirror image too.
  if (givesReals)
    matrix = select(equal(apply<ModOp>(input * 2, size), 0), matrix, matrix * 2);
  ArrayRef<int64_t> others = x.shape().drop_back(2);
  Expr rows =
      x.sliceAxis(x.rank() - 2, 0, inputs).reshape(join({others, inputs * parts})).widened();
  return broadcastMatmul(rows,
                         matrix.reshape({inputs * parts, outputs * outputParts}).cast(rows.dtype()))
      .reshape(join({others, outputs, outputParts}))
      .cast(x.dtype());
}

Results expandDft(Node &n) {
  int64_t rank = n[0].rank(),
          axis = n.resolve(n.opset < 20 ? n.integer("axis", 1) : n.constantInteger(2, -2), rank);
  if (!n.require(axis < rank - 1, "the last axis holds the parts of each number"))
    return {};
  bool isInverse = n.flag("inverse"), isOneSided = n.flag("onesided");
  int64_t size = n[0].shape()[axis],
          length = n.constantInteger(1, isInverse && isOneSided ? 2 * (size - 1) : size);
  return transform(n, n[0].moveAxis(axis, rank - 2), length, isInverse, isOneSided)
      .moveAxis(rank - 2, axis);
}

Results expandStft(Node &n) {
  if (!n.hasRank(0, 3))
    return {};
  int64_t step = n.constantInteger(1),
          length = n.constantInteger(3, n[2] ? n[2].size() : n[0].shape()[1]);
  Expr frames = n[0].windows({1, length, n[0].shape()[2]}, {1, step, 1});
  if (!n.ok() || !n.hasShape(2, length))
    return {};
  frames = frames.reshape(join({frames.shape().take_front(2), length, n[0].shape()[2]}));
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
