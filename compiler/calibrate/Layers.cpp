#include "compiler/calibrate/Layers.h"

#include "ops/compose/Quantized.h"
#include "passes/analysis/WeightAnalysis.h"

#include <cfloat>
#include <cmath>

namespace ingot {

/// [..., channels, features]
static Expr readWeights(ExprBuilder &b, Operation *op) {
  auto product = dyn_cast<MatmulOp>(op);
  return b(op->getOperand(1)).moveAxis(product && product.getTransposeRhs(), 0).widened();
}

Value Layer::input() const { return op->getOperand(0); }

Size Layer::depth() const { return countOf(op->getOperand(1)) / sizesOf(op->getResult(0)).back(); }

SmallVector<Layer> listLayers(func::FuncOp main) {
  DenseSet<Value> storable = findStorableValues(main);
  DenseMap<Value, Attribute> formulas = findWeightFormulas(main);
  mlir::Builder b(main);
  SmallVector<Layer> layers;
  for (Operation *op : findRunTimeWork(main)) {
    auto product = dyn_cast<MatmulOp>(op);
    auto conv = dyn_cast<ConvOp>(op);
    // A depthwise convolution has too few terms to gain, and loses the most accuracy.
    bool suits = product ? rankOf(product) == 2 && !product.getTransposeLhs()
                         : conv && !conv.getGeometry().isDepthwise();
    DType type = dtypeOf(op->getResult(0));
    if (!suits || !isFloat(type) || type == DType::F64 || !storable.contains(op->getOperand(1)))
      continue;
    int64_t reading = product ? product.getTransposeRhs() : conv.getGroupsAttr().getInt();
    Layer layer{op, b.getArrayAttr({formulas.at(op->getOperand(1)), b.getI64IntegerAttr(reading)})};
    if (layer.depth().max() <= longestSumOfCodes)
      layers.push_back(layer);
  }
  return layers;
}

//===--- statistics ---===//

Expr ChannelStatistics::measure(ExprBuilder &b, const Layer &layer) {
  Expr x = b(layer.input()).widened();
  Size channels = x.sizes().back();
  x = x.reshape({x.sizes().dropBack().product(), channels});
  Expr weights =
      isa<MatmulOp>(layer.op)
          ? apply<AbsOp>(readWeights(b, layer.op)).reduce(ReduceKind::Max, 1).reshape({1, channels})
          : b.constant(DType::F32, {1, channels}, 1);
  return b.concat({x.reduce(ReduceKind::Min, 0), x.reduce(ReduceKind::Max, 0), x.mean(0), weights},
                  0);
}

void ChannelStatistics::add(const Tensor &measured) {
  int64_t channels = measured.shape()[1];
  for (std::vector<float> *each : {&least, &most, &meanTotals, &largestWeights})
    each->resize(channels);
  for (int64_t i = 0; i < channels; ++i) {
    auto row = [&](int64_t number) {
      return static_cast<float>(measured.real(number * channels + i));
    };
    least[i] = std::min(least[i], row(0));
    most[i] = std::max(most[i], row(1));
    meanTotals[i] += row(2);
    largestWeights[i] = std::max(largestWeights[i], row(3));
  }
  ++runs;
}

/// None is far below the mean, since the samples may just not have shown it.
static std::vector<float> raiseSmallest(std::vector<float> sizes) {
  float least =
      std::accumulate(sizes.begin(), sizes.end(), 0.0F) / static_cast<float>(4 * sizes.size());
  for (float &size : sizes)
    size = std::max({size, least, 0x1p-40F});
  return sizes;
}

/// A few channels of a transformer are far larger than the rest, which then get few steps. So each
/// is divided by a factor, and its weights are multiplied by it (SmoothQuant; Xiao et al., 2023).
static std::vector<float> chooseSmoothing(const ChannelStatistics &statistics) {
  std::vector<float> factors;
  for (auto [least, most] : llvm::zip(statistics.least, statistics.most))
    factors.push_back(std::max(-least, most));
  factors = raiseSmallest(std::move(factors));
  for (auto [factor, weight] : llvm::zip(factors, raiseSmallest(statistics.largestWeights)))
    factor = std::sqrt(factor / weight);
  return factors;
}

//===--- ops ---===//

static Expr buildMeasured(ExprBuilder &b, ArrayRef<float> numbers) {
  auto type = RankedTensorType::get(std::ssize(numbers), b.ops().getF32Type());
  return b.create<MeasuredOp>(
      cast<mlir::DenseFPElementsAttr>(mlir::DenseElementsAttr::get(type, numbers)));
}

/// In 255 steps from `least` to `most`, which have 0 between them.
static Expr roundActivations(Expr x, double least, double most) {
  double step = most - least > 0x1p-50 ? (most - least) / 255 : 1;
  Expr scale = x.builder().constant(DType::F32, {}, step);
  Expr zeroPoint = x.builder().constant(DType::U8, {}, std::round(-least / step));
  return dequantize(quantize(x, scale, zeroPoint), scale, zeroPoint);
}

/// Some tokens are far larger than others, so each row gets a scale of its own in each run.
static Expr roundRows(Expr x) {
  Expr largest = apply<MaxOp>(apply<AbsOp>(x).reduce(ReduceKind::Max, 1), 0x1p-100);
  Expr zeroPoint = x.builder().constant(DType::U8, {}, 128);
  return dequantize(apply<NearestOp>(x * (127 / largest), zeroPoint), largest / 127, zeroPoint);
}

/// All the convolutions of an image share its codes, whatever transposes lie before each.
Expr LayerQuantizer::roundImage(ExprBuilder &b, Value image, double least, double most) {
  if (auto transpose = image.getDefiningOp<TransposeOp>())
    return roundImage(b, transpose.getInput(), least, most).transpose(transpose.getOrder());
  Value &rounded = images[image];
  if (!rounded) {
    OpBuilder::InsertionGuard restore(b.ops());
    b.ops().setInsertionPointAfterValue(image);
    rounded = roundActivations(b(image).widened(), least, most);
  }
  return b(rounded);
}

void LayerQuantizer::shareImages() {
  for (auto [image, rounded] : images)
    if (image.getDefiningOp() && image.getType() == rounded.getType())
      image.replaceUsesWithIf(rounded, [](OpOperand &use) { return isa<AddOp>(use.getOwner()); });
}

/// With a scale for each feature.
Expr LayerQuantizer::roundWeights(Expr weights) const {
  int64_t last = weights.rank() - 1, pairs = weights.shape()[last - 1] / 2;
  auto largest = [&](Expr x) { return apply<AbsOp>(x).reduce(ReduceKind::Max, sequence(0, last)); };
  Expr reach = largest(weights);
  if (keepsPairsSafe && pairs > 0) {
    Expr even = weights.sliceAxis(last - 1, 0, pairs, 2);
    reach = apply<MaxOp>(reach, largest(even + weights.sliceAxis(last - 1, 1, pairs, 2)));
  }
  Expr scale = apply<MaxOp>(reach / 127, FLT_MIN);
  return dequantize(quantize(weights, scale, weights.builder().constant(DType::I8, {}, 0)), scale);
}

/// What the weights' `errors` add to each feature on average, given each channel's mean.
static Expr findMeanError(Expr errors, Expr means, int64_t groups) {
  int64_t features = errors.shape().back(), channels = errors.shape().take_back(2)[0];
  Expr perChannel =
      errors.sum(sequence(0, errors.rank() - 2)).reshape({channels, groups, features / groups});
  return (perChannel * means.reshape({groups, channels, 1}).transpose({1, 0, 2}))
      .sum(0)
      .reshape(features);
}

Expr LayerQuantizer::build(ExprBuilder &b, const Layer &layer,
                           const ChannelStatistics &statistics) {
  Expr weights = readWeights(b, layer.op), rounded, result;
  Expr means = buildMeasured(b, statistics.meanTotals) / static_cast<double>(statistics.runs);
  int64_t groups = 1;
  if (auto op = dyn_cast<ConvOp>(layer.op)) {
    Expr image = roundImage(b, layer.input(), std::ranges::min(statistics.least),
                            std::ranges::max(statistics.most));
    rounded = roundWeights(weights);
    result = conv(image, rounded, op.getGeometry());
    groups = op.getGeometry().groups;
  } else {
    Expr smoothing = buildMeasured(b, chooseSmoothing(statistics)), reciprocals = 1 / smoothing;
    Expr rows = roundRows(b(layer.input()).widened() * reciprocals);
    weights = weights * insertAxis(smoothing, 1);
    means = means * reciprocals;
    rounded = roundWeights(weights);
    result = matmul(rows, rounded);
  }
  return (result + findMeanError(weights - rounded, means, groups))
      .cast(dtypeOf(layer.op->getResult(0)));
}

} // namespace ingot
