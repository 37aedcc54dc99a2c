#include "ops/dialect/Ops.h"

namespace ingot {
namespace {

template <typename Op>
ConvGeometry makeGeometry(Op op, Value image, Value filter, Value features) {
  return {{Shape(op.getStrides()), Shape(op.getDilations()), Shape(op.getPadBefore()),
           Shape(op.getPadAfter()), op.getGroupsAttr().getInt()},
          sizesOf(image),
          sizesOf(filter).max(),
          sizesOf(features)};
}

/// The type of the features that the geometry's image, filter and window give.
RankedTensorType inferFeatures(Operation *op, const ConvGeometry &g, Value filter) {
  DType dtype = dtypeOf(op->getOperand(0));
  auto [least, most] = isByte(dtype) ? rangeOf(dtype) : std::pair<int64_t, int64_t>();
  if (g.zeroPoint < least || g.zeroPoint > most)
    return invalid(op, "of {0} cannot have the zero point {1}", nameOf(dtype), g.zeroPoint);
  if (isa<ConvOp>(op) && isByte(dtype) &&
      llvm::is_contained({DType::I8, DType::I16}, dtypeOf(filter)))
    dtype = DType::I32;
  else if (!isFloat(dtype) || dtypeOf(op->getOperand(1)) != dtype)
    return invalid(op, "needs floats of one type, but has {0} and {1}", nameOf(dtype),
                   nameOf(dtypeOf(op->getOperand(1))));
  size_t rank = g.spatialRank();
  if (rank == 0 || g.image.size() != rank + 2 || g.filter.size() != rank + 2)
    return invalid(op, "with {0} strides cannot relate image {1} and filter {2}", rank,
                   g.image.str(), sizesOf(filter).str());
  if (hasVaryingSize(filter.getType()) || !g.image.back().isFixed())
    return invalid(op, "needs channels and a filter that do not vary, but has {0} and {1}",
                   g.image.back(), sizesOf(filter).str());
  if (!areValidSizes(g.strides, rank, 1) || !areValidSizes(g.dilations, rank, 1) ||
      !areValidSizes(g.taps(), rank, 1) || !areValidSizes(g.padBefore, rank, 0) ||
      !areValidSizes(g.padAfter, rank, 0))
    return invalid(op, "needs positive taps, strides and dilations, and no negative padding");
  if (g.groups < 1 || g.channelCount() % g.groups != 0 || g.filter.back() % g.groups != 0 ||
      g.channelsPerGroup() != g.filter[rank])
    return invalid(op, "in {0} groups cannot apply filter {1} to {2} channels", g.groups,
                   formatShape(g.filter), g.image.back());

  Sizes features{g.image[0]};
  for (size_t axis = 0; axis < rank; ++axis) {
    Size padded = g.imageSize()[axis] + g.padBefore[axis] + g.padAfter[axis];
    int64_t span = 0;
    if (llvm::MulOverflow(g.taps()[axis] - 1, g.dilations[axis], span) || span >= padded.max())
      return invalid(op, "has a window of {0} taps that does not fit the padded size {1}",
                     g.taps()[axis], padded);
    features.push_back((padded - span - 1) / g.strides[axis] + 1);
  }
  features.push_back(g.filter.back());
  return makeTensorType(features, toType(dtype, op->getContext()));
}

/// For the ops that take the features as an operand and their result's shape as given.
RankedTensorType checkFeatures(Operation *op, const ConvGeometry &g, Value filter) {
  RankedTensorType features = inferFeatures(op, g, filter);
  if (!features)
    return {};
  if (sizesOf(features) != g.features)
    return invalid(op, "needs features of shape {0}, but has {1}", sizesOf(features).str(),
                   g.features.str());
  return withSizes(features, sizesOf(op->getResult(0)));
}

/// Calls `visit(image, filter, features)` with the positions of the three elements of every
/// product in the convolution. `image` is negative in the padding.
template <typename Visitor>
void forEachProduct(const ConvGeometry &g, Visitor visit) {
  int64_t channels = g.channelsPerGroup(), features = g.featuresPerGroup();
  Shape imageSize = g.imageSize().shape(), featureSize = g.featureSize().shape();
  int64_t windows = product(featureSize), taps = product(g.taps());
  Integers windowStrides = rowMajorStrides(featureSize), tapStrides = rowMajorStrides(g.taps());
  for (int64_t window = 0; window < g.image[0].constant() * windows; ++window) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t pixel = window / windows;
      bool inside = true;
      for (size_t axis = 0; axis < g.spatialRank(); ++axis) {
        int64_t position = g.imagePosition(axis, window / windowStrides[axis] % featureSize[axis],
                                           tap / tapStrides[axis] % g.taps()[axis]);
        inside &= position >= 0 && position < imageSize[axis];
        pixel = pixel * imageSize[axis] + position;
      }
      for (int64_t group = 0; group < g.groups; ++group) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          int64_t image = inside ? (pixel * g.groups + group) * channels + channel : -1;
          int64_t filter = ((tap * channels + channel) * g.groups + group) * features;
          int64_t output = (window * g.groups + group) * features;
          for (int64_t feature = 0; feature < features; ++feature)
            visit(image, filter + feature, output + feature);
        }
      }
    }
  }
}

Indices joinIndices(const Index &first, ArrayRef<Index> middle, const Index &last) {
  Indices all{first};
  llvm::append_range(all, middle);
  all.push_back(last);
  return all;
}

/// The image element under `taps` of the window at `window`; zero in the padding.
Value readImage(ElementBuilder &b, Value image, const ConvGeometry &g, const Index &batch,
                ArrayRef<Index> window, ArrayRef<Index> taps, const Index &channel) {
  Indices pixel;
  SmallVector<Bound> bounds;
  for (size_t axis = 0; axis < g.spatialRank(); ++axis) {
    pixel.push_back(g.imagePosition(axis, window[axis], taps[axis]));
    bounds.push_back({pixel.back(), g.imageSize()[axis]});
  }
  Value zero = b.real(dtypeOf(image), static_cast<double>(g.zeroPoint));
  return b.centre(
      b.guard(
          bounds, [&] { return b.read(image, joinIndices(batch, pixel, channel)); }, zero),
      dtypeOf(image), g.zeroPoint);
}

} // namespace

void requireWindowsToFit(ExprBuilder &b, const ConvGeometry &g) {
  for (auto [axis, size] : llvm::enumerate(g.imageSize())) {
    int64_t least = g.imagePosition<int64_t>(axis, 0, g.taps()[axis] - 1) + 1 - g.padAfter[axis];
    b.requireAtMost(least, size,
                    "its window needs " + size.str() + " to be at least " + Twine(least));
  }
}

//===--- conv ---===//

ConvGeometry ConvOp::getGeometry() {
  ConvGeometry g = makeGeometry(*this, getImage(), getFilter(), *this);
  g.zeroPoint = getZeroPointAttr() ? getZeroPointAttr().getInt() : 0;
  return g;
}

RankedTensorType ConvOp::inferType() { return inferFeatures(*this, getGeometry(), getFilter()); }

Tensor ConvOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> image = operands[0].reals(), filter = operands[1].reals();
  std::vector<double> features(getType().getNumElements());
  ConvGeometry g = getGeometry();
  for (double &element : image)
    element -= static_cast<double>(g.zeroPoint);
  forEachProduct(g, [&](int64_t i, int64_t j, int64_t k) {
    features[k] += (i < 0 ? 0 : image[i]) * filter[j];
  });
  return Tensor::fromSums(getType(), features);
}

Value ConvOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  ConvGeometry g = getGeometry();
  DType type = dtypeOf(getType());
  Index firstChannel = at.back() / g.featuresPerGroup() * g.channelsPerGroup();
  return b.reduce(ReduceKind::Sum, type, ArrayRef(g.filter).drop_back(), [&](ArrayRef<Index> k) {
    Value pixel = readImage(b, getImage(), g, at[0], at.drop_front(), k, firstChannel + k.back());
    Value weight = b.read(getFilter(), joinIndices(k[0], k.drop_front(), at.back()));
    return b.productTerm(pixel, b.convert(weight, dtypeOf(getFilter()), type));
  });
}

SliceAxes ConvOp::getSliceAxes(int64_t axis) {
  return axis == 0 ? Axes{0, wholeOperand} : SliceAxes();
}

Gradients ConvOp::buildGradients(ExprBuilder &b, Expr dy) {
  ConvGeometry g = getGeometry();
  return {convTranspose(dy, b(getFilter()), g, g.image),
          convFilter(b(getImage()), dy, g, g.filter)};
}

//===--- conv_transpose ---===//

ConvGeometry ConvTransposeOp::getGeometry() {
  return makeGeometry(*this, *this, getFilter(), getFeatures());
}

RankedTensorType ConvTransposeOp::inferType() {
  return checkFeatures(*this, getGeometry(), getFilter());
}

Tensor ConvTransposeOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> features = operands[0].reals(), filter = operands[1].reals();
  std::vector<double> image(getType().getNumElements());
  forEachProduct(getGeometry(), [&](int64_t i, int64_t j, int64_t k) {
    if (i >= 0)
      image[i] += features[k] * filter[j];
  });
  return Tensor::fromSums(getType(), image);
}

Value ConvTransposeOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  ConvGeometry g = getGeometry();
  DType type = dtypeOf(getType());
  Shape extents(g.taps());
  extents.push_back(g.featuresPerGroup());
  return b.reduce(ReduceKind::Sum, type, extents, [&](ArrayRef<Index> k) {
    Indices window;
    SmallVector<Bound> bounds;
    for (size_t axis = 0; axis < g.spatialRank(); ++axis) {
      Index distance = at[axis + 1] - g.imagePosition(axis, Index(0), k[axis]);
      window.push_back(distance / g.strides[axis]);
      bounds.append({{window.back(), g.featureSize()[axis]}, {distance % g.strides[axis], 1}});
    }
    Index feature = at.back() / g.channelsPerGroup() * g.featuresPerGroup() + k.back();
    Indices weight(k.drop_back());
    weight.append({at.back() % g.channelsPerGroup(), feature});
    auto term = [&] {
      Value value = b.read(getFeatures(), joinIndices(at[0], window, feature));
      return b.productTerm(value, b.read(getFilter(), weight));
    };
    return b.guard(bounds, term, b.real(type, 0));
  });
}

SliceAxes ConvTransposeOp::getSliceAxes(int64_t axis) {
  return axis == 0 ? Axes{0, wholeOperand} : SliceAxes();
}

Gradients ConvTransposeOp::buildGradients(ExprBuilder &b, Expr dy) {
  ConvGeometry g = getGeometry();
  return {conv(dy, b(getFilter()), g), convFilter(dy, b(getFeatures()), g, g.filter)};
}

//===--- conv_filter ---===//

ConvGeometry ConvFilterOp::getGeometry() {
  return makeGeometry(*this, getImage(), *this, getFeatures());
}

RankedTensorType ConvFilterOp::inferType() { return checkFeatures(*this, getGeometry(), *this); }

Tensor ConvFilterOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> image = operands[0].reals(), features = operands[1].reals();
  std::vector<double> filter(getType().getNumElements());
  forEachProduct(getGeometry(), [&](int64_t i, int64_t j, int64_t k) {
    filter[j] += (i < 0 ? 0 : image[i]) * features[k];
  });
  return Tensor::fromSums(getType(), filter);
}

Value ConvFilterOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  ConvGeometry g = getGeometry();
  DType type = dtypeOf(getType());
  Index channel = at.back() / g.featuresPerGroup() * g.channelsPerGroup() + at[at.size() - 2];
  return b.reduce(ReduceKind::Sum, type, g.features.dropBack(), [&](ArrayRef<Index> k) {
    Value pixel = readImage(b, getImage(), g, k[0], k.drop_front(), at, channel);
    Value feature = b.read(getFeatures(), joinIndices(k[0], k.drop_front(), at.back()));
    return b.productTerm(pixel, feature);
  });
}

SliceAxes ConvFilterOp::getSliceAxes(int64_t) { return std::nullopt; }

Gradients ConvFilterOp::buildGradients(ExprBuilder &b, Expr dy) {
  ConvGeometry g = getGeometry();
  return {convTranspose(b(getFeatures()), dy, g, g.image), conv(b(getImage()), dy, g)};
}

//===--- winograd ---===//

WinogradAxes WinogradOp::getAxes() {
  auto along = [&](size_t i) -> WinogradAxis {
    return {getTile()[i],    getSide()[i],      getTaps()[i],
            getStrides()[i], getDilations()[i], getPadBefore()[i]};
  };
  return {along(0), along(1)};
}

RankedTensorType WinogradOp::inferType() {
  for (ArrayRef<int64_t> list :
       {getTile(), getSide(), getTaps(), getStrides(), getDilations(), getPadBefore()})
    if (!areValidSizes(list, 2, 0))
      return invalid(*this, "needs two numbers in each list");
  Sizes image = sizesOf(getImage()), filter = sizesOf(getFilter()), result = sizesOf(getType());
  auto [down, across] = getAxes();
  auto suits = [](Value value, int64_t rank) {
    return rankOf(value) == rank && dtypeOf(value) == DType::F32;
  };
  if (!suits(getImage(), 4) || !suits(getFilter(), 5) || !suits(getResult(), 4) ||
      !down.isValid() || !across.isValid() || filter[0] != down.side * across.side ||
      filter[1] * filter[3] != image[3] * down.parts() * across.parts() || result[0] != image[0] ||
      !filter.isFixed() || !result[3].isFixed() ||
      isLess(filter[1] * filter[2] * filter[4], result[3]))
    return invalid(*this, "in tiles of {0} cannot turn image {1} and filter {2} into {3}",
                   formatShape(getTile()), image.str(), filter.str(), result.str());
  return getType();
}

} // namespace ingot
