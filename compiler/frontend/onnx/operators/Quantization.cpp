// From numbers to codes, and back.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/BlockCodes.h"
#include "ops/compose/Quantized.h"

namespace ingot::onnx {
namespace {

/// A scale or zero point, for the whole of `x`, each position of `axis` or each block along it.
Expr spread(Node &n, Expr parameter, Expr x, int64_t axis) {
  if (parameter.count() == 1)
    return parameter.reshape({});
  axis = n.resolve(axis, x.rank());
  if (!n.ok())
    return parameter;
  if (n.integer("block_size") == 0) {
    Sizes sizes(x.rank(), 1);
    sizes[axis] = x.sizes()[axis];
    return parameter.alongAxis(axis, x.rank()).broadcast(sizes);
  }
  int64_t block = n.positive("block_size");
  Size size = x.sizes()[axis];
  StringRef misfit = "it needs a scale for each block";
  if (!n.require(parameter.rank() == x.rank(), misfit) ||
      !n.requireEqual(parameter.sizes()[axis], ceilDiv(size, block), misfit))
    return parameter;
  return take(parameter, n.b.iota(size) / static_cast<double>(block), axis).broadcast(x.sizes());
}

Results expandQuantize(Node &n) {
  int64_t axis = n.integer("axis", 1);
  DType precision = n.integer("precision") != 0 ? n.dtype("precision") : n.numbers(1).dtype();
  precision = isFloat(precision) ? precision : DType::F64;
  ElementType type = n[2] ? n.typeOf(2) : ElementType{DType::U8};
  if (!n[2] && n.integer("output_dtype") != 0)
    type = n.elementType("output_dtype");
  n.require(!isFloat(type.held) && byteSizeOf(type.held) <= 2,
            "it cannot give " + nameOf(type.held));
  Expr x = n[0].cast(precision), scale = spread(n, n.numbers(1).cast(precision), x, axis);
  if (type.narrow && type.narrow->format) {
    Expr scaled = (x / scale).widened();
    return convert(
        n, n[2] ? scaled + spread(n, n.numbers(2).cast(scaled.dtype()), x, axis) : scaled, type);
  }
  Expr zeroPoint = n[2] ? spread(n, n.zeroPoints(2), x, axis) : n.b.constant(type.held, {}, 0);
  // float32 could not tell which side of a half a wider quotient is on.
  Expr codes =
      precision == DType::F32
          ? quantize(x, scale, zeroPoint)
          : apply<NearestOp>(roundToEven((x / scale).widened()).cast(DType::F32), zeroPoint);
  if (!type.narrow)
    return codes;
  auto [least, most] = type.narrow->range();
  return Datum(clamp(codes, least, most), type.narrow);
}

/// A matrix of weights in blocks, in the form that products keep narrow. Null for anything else.
Expr decodeWeights(Node &n, int64_t axis) {
  int64_t block = n.integer("block_size"), bits = n.typeOf(0).narrow ? 4 : 8;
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
  Expr codes = packCodes(splitBlocks(asCodes(n[0]), block), bits),
       scales = n.numbers(1).moveAxis(axis, 1);
  Expr zeroPoints;
  if (n[2] || !isSigned)
    zeroPoints = n[2] ? asCodes(n[2]) : n.b.constant(DType::U8, scales.sizes(), 0);
  return n.b.create<DecodeOp>(codes, scales, zeroPoints, bits)
      .sliceAxis(1, 0, length)
      .moveAxis(1, axis);
}

Results expandDequantize(Node &n) {
  int64_t axis = n.integer("axis", 1);
  DType type = n.integer("output_dtype") != 0 ? n.dtype("output_dtype") : n.numbers(1).dtype();
  if (isFloat(n.numbers(0).dtype())) {
    Expr x = n.numbers(0).cast(DType::F32);
    x = n[2] ? x - spread(n, n.numbers(2).cast(DType::F32), x, axis) : x;
    return (x * spread(n, n.numbers(1).cast(DType::F32), x, axis)).cast(type);
  }
  if (Expr weights = decodeWeights(n, axis))
    return weights.cast(type);
  Expr zeroPoint = n[2] ? spread(n, n.zeroPoints(2), n[0], axis) : Expr();
  return dequantize(n[0], spread(n, n.numbers(1).cast(DType::F32), n[0], axis), zeroPoint)
      .cast(type);
}

Results expandDynamicQuantize(Node &n) {
  DynamicCodes codes(n[0]);
  return {codes.bytes, codes.scale, codes.zeroPoint};
}

} // namespace

void addQuantizationOperators(OperatorTable &table) {
  for (std::string domain : {"", "com.microsoft."}) {
    table.add(domain + "QuantizeLinear", expandQuantize);
    table.add(domain + "DequantizeLinear", expandDequantize);
  }
  table.add("DynamicQuantizeLinear", expandDynamicQuantize);
}

} // namespace ingot::onnx
