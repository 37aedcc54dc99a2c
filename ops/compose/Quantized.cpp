#include "ops/compose/Quantized.h"

#include "mlir/IR/OwningOpRef.h"

namespace ingot {

static std::optional<Tensor> findScalar(Value value, int &opsLeft) {
  Operation *op = value.getDefiningOp();
  if (!op || --opsLeft < 0)
    return std::nullopt;
  if (auto constant = dyn_cast<ConstantOp>(op))
    return constant.getScalar();
  if (isa<ReshapeOp, TransposeOp, BroadcastOp, SliceOp>(op))
    return findScalar(op->getOperand(0), opsLeft);
  if (!op->hasTrait<IsElementwise>())
    return std::nullopt;
  SmallVector<Tensor> scalars;
  for (Value operand : op->getOperands()) {
    std::optional<Tensor> scalar = findScalar(operand, opsLeft);
    if (!scalar)
      return std::nullopt;
    scalars.push_back(*scalar);
  }
  mlir::OwningOpRef<Evaluable> copy = cast<Evaluable>(op->clone());
  (*copy)->getResult(0).setType(withSizes(value.getType(), {}));
  return copy->evaluate(scalars);
}

std::optional<double> findNumber(Value value) {
  int opsLeft = 64;
  std::optional<Tensor> scalar = findScalar(value, opsLeft);
  return scalar ? std::optional(scalar->real(0)) : std::nullopt;
}

/// With the rank of `x`, and as one constant if it is plainly that.
static Expr alignWith(Expr parameter, Expr x) {
  if (std::optional<double> number = findNumber(parameter))
    return x.builder().constant(parameter.dtype(), Sizes(x.rank(), 1), *number);
  int64_t missing = std::max<int64_t>(x.rank() - parameter.rank(), 0);
  return parameter.reshape(Sizes::join({Sizes(missing, 1), parameter.sizes()}));
}

Expr quantize(Expr values, Expr scale, Expr zeroPoint) {
  scale = alignWith(scale, values);
  return values.builder().create<QuantizeOp>(values, scale, alignWith(zeroPoint, values));
}

Expr dequantize(Expr codes, Expr scale, Expr zeroPoint) {
  ExprBuilder &b = codes.builder();
  scale = alignWith(scale, codes);
  zeroPoint = alignWith(zeroPoint ? zeroPoint : b.constant(codes.dtype(), {}, 0), codes);
  return b.create<DequantizeOp>(codes, scale, zeroPoint);
}

Expr moveBytes(Expr bytes, DType type) {
  return bytes.dtype() == type ? bytes : bytes.cast(type) + (type == DType::U8 ? 128 : -128);
}

namespace {

bool isZero(Expr zeroPoint) { return !zeroPoint || findNumber(zeroPoint) == 0; }

/// Weights are signed for every dot instruction, and mostly have no zero point then.
Codes asSigned(Codes codes) {
  ExprBuilder &b = codes.bytes.builder();
  Expr zeroPoint = codes.zeroPoint ? codes.zeroPoint : b.constant(codes.bytes.dtype(), {}, 0);
  return {moveBytes(codes.bytes, DType::I8), moveBytes(zeroPoint, DType::I8)};
}

/// `matmul`, with batches that broadcast.
Expr multiplyBytes(Expr lhs, Expr rhs) {
  if (lhs.builder().failed())
    return lhs;
  Sizes rows = lhs.sizes().dropBack();
  if (rhs.rank() == 2)
    return matmul(lhs.reshape({rows.product(), lhs.sizes().back()}), rhs)
        .reshape(Sizes::join({rows, rhs.sizes()[1]}));
  Sizes batch = findCommonSizes(rows.dropBack(), rhs.sizes().dropBack(2));
  auto stretched = [&](Expr x) { return x.broadcast(Sizes::join({batch, x.sizes().takeBack(2)})); };
  lhs = stretched(lhs);
  return matmul(lhs, stretched(rhs));
}

} // namespace

Expr padCodes(Codes codes, const Sizes &before, const Sizes &after) {
  auto [bytes, zeroPoint] = codes;
  Expr padded = bytes.pad(before, after, zeroPoint ? findNumber(zeroPoint).value_or(0) : 0);
  if (!zeroPoint || findNumber(zeroPoint) || padded.sizes() == bytes.sizes())
    return padded;
  // Bytes wrap.
  return (bytes - zeroPoint).pad(before, after) + zeroPoint;
}

/// Σ (a - y)(w - z) is Σ a w - y Σ w - z (Σ a - y depth).
Expr multiplyCodes(Codes lhs, Codes rhs) {
  constexpr DType i32 = DType::I32;
  ExprBuilder &b = lhs.bytes.builder();
  Sizes left = lhs.bytes.sizes(), right = rhs.bytes.sizes();
  if (b.failed() || left.empty() || right.empty())
    return b.fail("both factors need an axis");
  if (left.size() == 1 || right.size() == 1) {
    lhs.bytes = left.size() == 1 ? insertAxis(lhs.bytes, 0) : lhs.bytes;
    rhs.bytes = right.size() == 1 ? insertAxis(rhs.bytes, 1) : rhs.bytes;
    Expr sums = multiplyCodes(lhs, rhs);
    if (left.size() == 1 && !b.failed())
      sums = unstack(sums, sums.rank() - 2, 0);
    return right.size() == 1 && !b.failed() ? unstack(sums, sums.rank() - 1, 0) : sums;
  }
  Size depth = right.takeBack(2)[0];
  if (!mayEqual(left.back(), depth))
    return b.fail("cannot multiply " + left.str() + " by " + right.str());
  rhs = asSigned(rhs);
  Expr sums = multiplyBytes(lhs.bytes, rhs.bytes);
  if (!isZero(lhs.zeroPoint))
    sums = sums - lhs.zeroPoint.cast(i32) * rhs.bytes.cast(i32).sum(rhs.bytes.rank() - 2);
  if (isZero(rhs.zeroPoint))
    return sums;
  Expr totals = lhs.bytes.cast(i32).sum(lhs.bytes.rank() - 1);
  if (!isZero(lhs.zeroPoint))
    totals = totals - lhs.zeroPoint.cast(i32) * b.constant(i32, {}, depth);
  return sums - totals * rhs.zeroPoint.cast(i32);
}

Expr convolveCodes(Codes image, Codes filter, ConvWindow window) {
  constexpr DType i32 = DType::I32;
  ExprBuilder &b = image.bytes.builder();
  filter = asSigned(filter);
  Expr bytes = image.bytes, weights = filter.bytes;
  std::optional<double> known = image.zeroPoint ? findNumber(image.zeroPoint) : 0;
  window.zeroPoint = static_cast<int64_t>(known.value_or(0));
  Expr sums = conv(bytes, weights, window);
  if (b.failed())
    return sums;
  ConvGeometry g = sums.value().getDefiningOp<ConvOp>().getGeometry();
  if (!known) {
    bytes = padCodes(image, join({0, g.padBefore, 0}), join({0, g.padAfter, 0}));
    window.padBefore = window.padAfter = Integers(g.spatialRank(), 0);
  }
  auto convolve = [&](Expr taps) {
    Expr plain = conv(bytes, taps, window);
    return known ? plain
                 : plain - image.zeroPoint.reshape({}).cast(i32) *
                               taps.cast(i32).sum(sequence(0, taps.rank() - 1));
  };
  if (isZero(filter.zeroPoint))
    return convolve(weights);
  // Adding up its windows would take as long as the convolution.
  if (g.isDepthwise())
    return convolve(weights.cast(DType::I16) - filter.zeroPoint.cast(DType::I16));
  Expr ones = b.constant(DType::I8, join({ArrayRef(g.filter).drop_back(), g.groups}), 1);
  Expr totals = insertAxis(convolve(ones), sums.rank())
                    .broadcast(Sizes::join({g.features.dropBack(), g.groups, g.featuresPerGroup()}))
                    .reshape(g.features);
  return convolve(weights) - totals * filter.zeroPoint.cast(i32);
}

DynamicCodes::DynamicCodes(Expr values) {
  // Each column comes first, since threads and lanes can share those.
  auto extreme = [&](ReduceKind kind) {
    return values.reduce(kind, sequence(0, std::max<int64_t>(values.rank() - 1, 0)))
        .reduce(kind, sequence(0, values.rank()))
        .reshape({});
  };
  Expr least = apply<MinOp>(extreme(ReduceKind::Min), 0);
  Expr range = apply<MaxOp>(extreme(ReduceKind::Max), 0) - least;
  // If the range holds nothing but 0, any scale would do.
  scale = select(equal(range, 0), 1, range / 255);
  zeroPoint = quantize(-least, scale, values.builder().constant(DType::U8, {}, 0));
  bytes = quantize(values, scale, zeroPoint);
}

} // namespace ingot
