#include "ops/dialect/Ops.h"

namespace ingot {
namespace {

template <typename Op>
ConvGeometry makeGeometry(Op op, Value image, Value filter, Value features) {
  return {{Shape(op.getStrides()), Shape(op.getDilations()), Shape(op.getPadBefore()),
           Shape(op.getPadAfter()), op.getGroupsAttr().getInt()},
          Shape(shapeOf(image)),
          Shape(shapeOf(filter)),
          Shape(shapeOf(features))};
}

/// The type of the features that the geometry's image, filter and window give.
RankedTensorType inferFeatures(Operation *op, const ConvGeometry &g) {
  DType dtype = dtypeOf(op->getOperand(0));
  if (!isFloat(dtype) || dtypeOf(op->getOperand(1)) != dtype)
    return invalid(op, "needs floats of one type, but has {0} and {1}", nameOf(dtype),
                   nameOf(dtypeOf(op->getOperand(1))));
  size_t rank = g.spatialRank();
  if (rank == 0 || g.image.size() != rank + 2 || g.filter.size() != rank + 2)
    return invalid(op, "with {0} strides cannot relate image {1} and filter {2}", rank,
                   formatShape(g.image), formatShape(g.filter));
  if (!areValidSizes(g.strides, rank, 1) || !areValidSizes(g.dilations, rank, 1) ||
      !areValidSizes(g.taps(), rank, 1) || !areValidSizes(g.padBefore, rank, 0) ||
      !areValidSizes(g.padAfter, rank, 0))
    return invalid(op, "needs positive taps, strides and dilations, and no negative padding");
  if (g.groups < 1 || g.image.back() % g.groups != 0 || g.filter.back() % g.groups != 0 ||
      g.channelsPerGroup() != g.filter[rank])
    return invalid(op, "in {0} groups cannot apply filter {1} to {2} channels", g.groups,
                   formatShape(g.filter), g.image.back());

  Shape features{g.image[0]};
  for (size_t axis = 0; axis < rank; ++axis) {
    int64_t padded = g.imageSize()[axis] + g.padBefore[axis] + g.padAfter[axis], span = 0;
    if (llvm::MulOverflow(g.taps()[axis] - 1, g.dilations[axis], span) || span >= padded)
      return invalid(op, "has a window of {0} taps that does not fit the padded size {1}",
                     g.taps()[axis], padded);
    features.push_back((padded - span - 1) / g.strides[axis] + 1);
  }
  features.push_back(g.filter.back());
  return RankedTensorType::get(features, toType(dtype, op->getContext()));
}

/// For the ops that take the features as an operand and their result's shape as given.
RankedTensorType checkFeatures(Operation *op, const ConvGeometry &g) {
  RankedTensorType features = inferFeatures(op, g);
  if (!features)
    return {};
  if (features.getShape() != ArrayRef(g.features))
    return invalid(op, "needs features of shape {0}, but has {1}", formatShape(features.getShape()),
                   formatShape(g.features));
  return features.clone(shapeOf(op->getResult(0)));
}

/// Calls `visit(image, filter, features)` with the positions of the three elements of every
/// product in the convolution. `image` is negative in the padding.
template <typename Visitor>
void forEachProduct(const ConvGeometry &g, Visitor visit) {
  int64_t channels = g.channelsPerGroup(), features = g.featuresPerGroup();
  int64_t windows = product(g.featureSize()), taps = product(g.taps());
  Integers windowStrides = rowMajorStrides(g.featureSize()), tapStrides = rowMajorStrides(g.taps());
  for (int64_t window = 0; window < g.image[0] * windows; ++window) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t pixel = window / windows;
      bool inside = true;
      for (size_t axis = 0; axis < g.spatialRank(); ++axis) {
        int64_t position =
            g.imagePosition(axis, window / windowStrides[axis] % g.featureSize()[axis],
                            tap / tapStrides[axis] % g.taps()[axis]);
        inside &= position >= 0 && position < g.imageSize()[axis];
        pixel = pixel * g.imageSize()[axis] + position;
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
  Value zero = b.real(dtypeOf(image), 0);
  return b.guard(bounds, [&] { return b.read(image, joinIndices(batch, pixel, channel)); }, zero);
}

} // namespace

//===--- conv ---===//

ConvGeometry ConvOp::getGeometry() { return makeGeometry(*this, getImage(), getFilter(), *this); }

RankedTensorType ConvOp::inferType() { return inferFeatures(*this, getGeometry()); }

Tensor ConvOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> image = operands[0].reals(), filter = operands[1].reals();
  std::vector<double> features(getType().getNumElements());
  forEachProduct(getGeometry(), [&](int64_t i, int64_t j, int64_t k) {
    features[k] += (i < 0 ? 0 : image[i]) * filter[j];
  });
  return Tensor::fromReals(getType(), features);
}

Value ConvOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  ConvGeometry g = getGeometry();
  DType type = dtypeOf(getType());
  Index firstChannel = at.back() / g.featuresPerGroup() * g.channelsPerGroup();
  return b.reduce(ReduceKind::Sum, type, ArrayRef(g.filter).drop_back(), [&](ArrayRef<Index> k) {
    Value pixel = readImage(b, getImage(), g, at[0], at.drop_front(), k, firstChannel + k.back());
    Value weight = b.read(getFilter(), joinIndices(k[0], k.drop_front(), at.back()));
    return b.productTerm(pixel, weight);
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

RankedTensorType ConvTransposeOp::inferType() { return checkFeatures(*this, getGeometry()); }

Tensor ConvTransposeOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> features = operands[0].reals(), filter = operands[1].reals();
  std::vector<double> image(getType().getNumElements());
  forEachProduct(getGeometry(), [&](int64_t i, int64_t j, int64_t k) {
    if (i >= 0)
      image[i] += features[k] * filter[j];
  });
  return Tensor::fromReals(getType(), image);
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

RankedTensorType ConvFilterOp::inferType() { return checkFeatures(*this, getGeometry()); }

Tensor ConvFilterOp::evaluate(ArrayRef<Tensor> operands) {
  std::vector<double> image = operands[0].reals(), features = operands[1].reals();
  std::vector<double> filter(getType().getNumElements());
  forEachProduct(getGeometry(), [&](int64_t i, int64_t j, int64_t k) {
    filter[j] += (i < 0 ? 0 : image[i]) * features[k];
  });
  return Tensor::fromReals(getType(), filter);
}

Value ConvFilterOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  ConvGeometry g = getGeometry();
  DType type = dtypeOf(getType());
  Index channel = at.back() / g.featuresPerGroup() * g.channelsPerGroup() + at[at.size() - 2];
  return b.reduce(ReduceKind::Sum, type, ArrayRef(g.features).drop_back(), [&](ArrayRef<Index> k) {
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

RankedTensorType WinogradOp::inferType() {
  ArrayRef<int64_t> image = shapeOf(getImage()), filter = shapeOf(getFilter());
  ArrayRef<int64_t> result = getType().getShape();
  int64_t side = getSideAttr().getInt();
  auto suits = [](Value value) {
    return shapeOf(value).size() == 4 && dtypeOf(value) == DType::F32;
  };
  if (!suits(getImage()) || !suits(getFilter()) || !suits(getResult()) ||
      (side != 4 && side != 6) || getTile() < 2 || getTile() >= getSide() ||
      !areValidSizes(getPadBefore(), 2, 0) || filter[0] != side * side || filter[2] != image[3] ||
      result[0] != image[0] || filter[1] * filter[3] < result[3])
    return invalid(*this, "in tiles of {0} cannot turn image {1} and filter {2} into {3}",
                   getTile(), formatShape(image), formatShape(filter), formatShape(result));
  return getType();
}

} // namespace ingot
