// Quantised models give their own numbers, computed in floats: right, but no faster for it.

#include "compiler/frontend/onnx/operators/Windows.h"
#include "compiler/frontend/onnx/reader/FourBits.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/BlockCodes.h"
#include "ops/compose/Einsum.h"

namespace ingot::onnx {
namespace {

/// A scale or zero point, for the whole of `x`, each position of `axis` or each block along it.
Expr spread(Node &n, Expr parameter, Expr x, int64_t axis) {
  if (parameter.count() == 1)
    return parameter.reshape({});
  axis = n.resolve(axis, x.rank());
  if (n.integer("block_size") == 0 || !n.ok())
    return parameter.alongAxis(axis, x.rank()).broadcast(x.sizes());
  int64_t block = n.positive("block_size");
  Size size = x.sizes()[axis];
  StringRef misfit = "it needs a scale for each block";
  if (!n.require(parameter.rank() == x.rank(), misfit) ||
      !n.requireEqual(parameter.sizes()[axis], ceilDiv(size, block), misfit))
    return parameter;
  return take(parameter, n.b.iota(size) / static_cast<double>(block), axis).broadcast(x.sizes());
}

/// `x` is in steps from the zero point.
Expr quantize(Node &n, Expr x, Expr zeroPoint, ElementType type) {
  DType held = type.held;
  n.require(!isFloat(held) && byteSizeOf(held) <= 2, "it cannot give " + nameOf(held));
  // This rounds to even all that the clamp would not cut off.
  double shifter = x.dtype() == DType::F64 ? 0x1.8p52 : 0x1.8p23;
  x = x.widened() + shifter - shifter;
  x = zeroPoint ? x + zeroPoint.cast(x.dtype()) : x;
  if (auto [least, most] = fourBitRange(held); type.isFourBit)
    return clamp(x, least, most).cast(held);
  Expr least = extreme(n.b, held, {}, /*greatest=*/false).cast(x.dtype());
  return clamp(x, least, extreme(n.b, held, {}, /*greatest=*/true).cast(x.dtype())).cast(held);
}

Results expandQuantize(Node &n) {
  int64_t axis = n.integer("axis", 1);
  DType precision = n.integer("precision") != 0 ? n.dtype("precision") : n[1].dtype();
  precision = isFloat(precision) ? precision : DType::F64;
  ElementType type = n[2] ? n.typeOf(2) : ElementType{DType::U8};
  if (!n[2] && n.integer("output_dtype") != 0)
    type = n.elementType("output_dtype");
  Expr scale = spread(n, n[1].cast(precision), n[0], axis), steps = n[0].cast(precision) / scale;
  return Datum(quantize(n, steps, n[2] ? spread(n, n[2], n[0], axis) : Expr(), type),
               type.isFourBit);
}

/// A matrix of weights in blocks, in the form that products keep narrow. Null for anything else.
Expr decodeWeights(Node &n, int64_t axis) {
  int64_t block = n.integer("block_size"), bits = n.isFourBit(0) ? 4 : 8;
  if (!isa<BlockArgument>(n[0].value()) || !n[0].sizes().isFixed() || n[0].rank() != 2 ||
      n[0].count() == 0 || byteSizeOf(n[0].dtype()) != 1 || !isBlockLength(block))
    return {};
  axis = n.resolve(axis, 2);
  Sizes perBlock = n[0].sizes();
  Size length = perBlock[axis];
  perBlock[axis] = ceilDiv(length, block);
  if (!isAtMost(block, 2 * length) || n[1].sizes() != perBlock ||
      (n[2] && n[2].sizes() != perBlock))
    return {};

  // Codes are unsigned, so signed numbers move up, and their zero points with them.
  bool isSigned = !isUnsigned(n[0].dtype());
  auto asCodes = [&](Expr x) {
    return (isSigned ? x.cast(DType::U8) + static_cast<double>(middleCode(bits)) : x)
        .moveAxis(axis, 1);
  };
  Expr codes = packCodes(splitBlocks(asCodes(n[0]), block), bits), scales = n[1].moveAxis(axis, 1);
  Expr zeroPoints;
  if (n[2] || !isSigned)
    zeroPoints = n[2] ? asCodes(n[2]) : n.b.constant(DType::U8, scales.sizes(), 0);
  return n.b.create<DecodeOp>(codes, scales, zeroPoints, bits)
      .sliceAxis(1, 0, length)
      .moveAxis(1, axis);
}

Results expandDequantize(Node &n) {
  int64_t axis = n.integer("axis", 1);
  DType type = n.integer("output_dtype") != 0 ? n.dtype("output_dtype") : n[1].dtype();
  if (Expr weights = decodeWeights(n, axis))
    return weights.cast(type);
  Expr x = n[0].cast(DType::F32);
  if (n[2])
    x = x - spread(n, n[2].cast(DType::F32), x, axis);
  return (x * spread(n, n[1].cast(DType::F32), x, axis)).cast(type);
}

/// The range always holds 0. If it holds nothing else, any scale would do.
Results expandDynamicQuantize(Node &n) {
  Shape all = sequence(0, n[0].rank());
  Expr least = apply<MinOp>(n[0].reduce(ReduceKind::Min, all).reshape({}), 0);
  Expr range = apply<MaxOp>(n[0].reduce(ReduceKind::Max, all).reshape({}), 0) - least;
  Expr scale = select(equal(range, 0), 1, range / 255),
       zeroPoint = quantize(n, -least / scale, {}, {DType::U8});
  return {quantize(n, n[0] / scale, zeroPoint, {DType::U8}), scale, zeroPoint};
}

/// A vector of parameters runs along the axis that is `fromEnd` before the last.
Expr along(Expr parameter, int64_t fromEnd) {
  Expr wide = parameter.cast(DType::F64);
  if (wide.count() == 1)
    return wide.reshape({});
  return wide.rank() == 1 ? wide.alongAxis(0, fromEnd + 1) : wide;
}

/// In float64, which holds every sum of such products exactly.
Expr centre(Node &n, size_t input, size_t zeroPoint, int64_t fromEnd) {
  Expr x = n[input].cast(DType::F64);
  return n[zeroPoint] ? x - along(n[zeroPoint], std::max<int64_t>(fromEnd, 0)).broadcast(x.sizes())
                      : x;
}

Expr multiply(Node &n, size_t lhsZero, size_t rhs, size_t rhsZero) {
  Expr left = centre(n, 0, lhsZero, 1);
  return broadcastMatmul(left, centre(n, rhs, rhsZero, 0));
}

Expr convolveIntegers(Node &n, size_t dataZero, size_t weight, size_t weightZero) {
  Expr x = centre(n, 0, dataZero, 0);
  return convolve(n, x, centre(n, weight, weightZero, n[weight].rank() - 1));
}

/// From sums of products to the node's result. Both operators have their scales at the same places.
Expr requantize(Node &n, Expr sums) {
  Expr lhsScale = along(n[1], 1), scale = lhsScale * along(n[4], 0);
  Expr steps = sums * (scale / n.scalar(6).cast(DType::F64)).cast(DType::F32).cast(DType::F64);
  return quantize(n, steps, n.scalar(7), n.typeOf(7));
}

} // namespace

void addQuantizationOperators(OperatorTable &table) {
  table.add("QuantizeLinear", expandQuantize);
  table.add("DynamicQuantizeLinear", expandDynamicQuantize);
  table.add("DequantizeLinear", expandDequantize);
  table.add("MatMulInteger",
            [](Node &n) { return multiply(n, 2, 1, 3).cast(DType::I64).cast(DType::I32); });
  table.add("QLinearMatMul", [](Node &n) { return requantize(n, multiply(n, 2, 3, 5)); });
  table.add("ConvInteger", [](Node &n) {
    return fromChannelsLast(convolveIntegers(n, 2, 1, 3).cast(DType::I32));
  });
  table.add("QLinearConv", [](Node &n) {
    Expr sums = convolveIntegers(n, 2, 3, 5);
    return fromChannelsLast(requantize(n, n[8] ? sums + n[8].cast(DType::F64) : sums));
  });
}

} // namespace ingot::onnx
