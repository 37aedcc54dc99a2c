#include "ops/compose/ConvViews.h"
#include "passes/select/cuda/LibraryOps.h"

namespace ingot::cuda {
namespace {

bool hasEvenPadding(const ConvGeometry &g) {
  for (size_t axis = 0; axis < g.spatialRank(); ++axis)
    if (g.padBefore[axis] != g.padAfter[axis] ||
        g.padBefore[axis] > (g.taps()[axis] - 1) * g.dilations[axis])
      return false;
  return true;
}

/// Few engines take padding that is uneven, or wider than a window. Then it counts as image.
ConvGeometry withEvenPadding(ConvGeometry g) {
  for (size_t axis = 0, rank = hasEvenPadding(g) ? 0 : g.spatialRank(); axis < rank; ++axis)
    g.image[axis + 1] += std::exchange(g.padBefore[axis], 0) + std::exchange(g.padAfter[axis], 0);
  return g;
}

Sizes storedFilterOf(const ConvGeometry &g) {
  return join({g.filter.back(), ArrayRef(g.filter).drop_back()});
}

/// `first` and `second` have the sizes that `given` says, but for the image's uneven padding.
Expr buildDnnConv(Expr first, Expr second, ConvResult computes, const ConvGeometry &given) {
  // cuDNN has no convolution along one axis.
  ConvGeometry even = withEvenPadding(given), g = asPlanar(even);
  bool givesImage = computes == ConvResult::Image, givesFilter = computes == ConvResult::Filter;
  auto resultOf = [&](const ConvGeometry &each) {
    return givesFilter ? storedFilterOf(each) : (givesImage ? each.image : each.features);
  };
  if (!givesImage && !hasEvenPadding(given))
    first = padImage(first, given);
  first = first.reshape(givesImage ? g.features : g.image);
  second = second.reshape(givesFilter ? g.features : storedFilterOf(g));
  return first.builder()
      .createAs<DnnConvOp>(first.dtype(), resultOf(g), first, second, computes, g.strides,
                           g.dilations, g.padBefore)
      .reshape(resultOf(even));
}

bool isOne(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && constant.getScalar().real(0) == 1;
}

/// `x`, if `value` is `1 - x`.
Value findComplement(Value value) {
  auto difference = value.getDefiningOp<SubOp>();
  return difference && isOne(difference.getLhs()) ? difference.getRhs() : Value();
}

/// The result `y` of the activation whose slope `value` is: `y * (1 - y)` or `1 - y * y`.
Operation *findActivationWithSlope(Value value) {
  if (Value square = findComplement(value)) {
    auto product = square.getDefiningOp<MulOp>();
    return product && product.getLhs() == product.getRhs()
               ? product.getLhs().getDefiningOp<TanhOp>()
               : nullptr;
  }
  auto product = value.getDefiningOp<MulOp>();
  for (unsigned side = 0; product && side < 2; ++side)
    if (Value y = product->getOperand(side); findComplement(product->getOperand(1 - side)) == y)
      return y.getDefiningOp<SigmoidOp>();
  return nullptr;
}

LibraryActivation kindOf(Operation *activation) {
  if (isa<ReluOp>(activation))
    return LibraryActivation::Relu;
  return isa<TanhOp>(activation) ? LibraryActivation::Tanh : LibraryActivation::Sigmoid;
}

} // namespace

bool suitsDnn(const ConvGeometry &g, Operation *op) {
  ConvGeometry even = withEvenPadding(g);
  auto fits = [](const Sizes &sizes) {
    return llvm::isInt<32>((sizes.product() * byteSizeOf(DType::F32)).max());
  };
  // With no sample there is nothing to do, unless a filter's gradient is wanted.
  auto hasElements = [&](const Sizes &sizes) {
    return llvm::all_of(sizes.dropFront(!isa<ConvFilterOp>(op)),
                        [](const Size &size) { return size.min() > 0; });
  };
  return g.spatialRank() <= 3 && fits(even.image) && fits(g.filter) && fits(g.features) &&
         hasElements(even.image) && hasElements(g.features);
}

Expr convolveByDnn(Expr image, Expr filter, const ConvGeometry &g) {
  return buildDnnConv(image, filter, ConvResult::Features, g);
}

Expr findImageByDnn(Expr features, Expr filter, const ConvGeometry &g) {
  Expr image = buildDnnConv(features, filter, ConvResult::Image, g);
  return hasEvenPadding(g)
             ? image
             : image.slice(join({0, g.padBefore, 0}), g.image, Integers(image.rank(), 1));
}

Expr findFilterByDnn(Expr image, Expr features, const ConvGeometry &g) {
  return buildDnnConv(image, features, ConvResult::Filter, g);
}

/// cuDNN does not say what ReLU's gradient makes of a NaN, and has no softrelu or softsign.
Expr activateByDnn(ExprBuilder &b, Operation *op) {
  Value result = op->getResult(0);
  if (!llvm::is_contained({DType::F32, DType::F16}, dtypeOf(result)) ||
      !llvm::isInt<32>(mostBytesOf(result.getType())))
    return {};
  if (isa<ReluOp, SigmoidOp, TanhOp>(op))
    return b.create<DnnActivationOp>(op->getOperand(0), /*gradient=*/Value(), kindOf(op));
  for (unsigned side = 0; isa<MulOp>(op) && side < 2; ++side)
    if (Operation *activation = findActivationWithSlope(op->getOperand(side)))
      return b.create<DnnActivationOp>(activation->getResult(0), op->getOperand(1 - side),
                                       kindOf(activation));
  return {};
}

} // namespace ingot::cuda
