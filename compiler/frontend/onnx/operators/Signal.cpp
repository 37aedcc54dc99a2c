// Windows and Fourier transforms.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Fourier.h"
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

Results expandDft(Node &n) {
  int64_t rank = n[0].rank(),
          axis = n.resolve(n.opset < 20 ? n.integer("axis", 1) : n.constantInteger(2, -2), rank);
  if (!n.require(axis < rank - 1, "the last axis holds the parts of each number"))
    return {};
  bool isInverse = n.flag("inverse"), isOneSided = n.flag("onesided");
  Size size = n[0].sizes()[axis];
  int64_t length =
      n.fixed(n.inputSize(1, isInverse && isOneSided ? 2 * (size - 1) : size), "its length");
  return fourierTransform(n[0].moveAxis(axis, rank - 2), length, isInverse, isOneSided)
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
  return fourierTransform(n[2] ? frames * insertAxis(n[2], 1) : frames, length, /*isInverse=*/false,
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
