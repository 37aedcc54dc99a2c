// ONNX Runtime's operators on weights that are codes in blocks.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/BlockCodes.h"

namespace ingot::onnx {
namespace {

enum NBitsInput : uint8_t { Factor, PackedCodes, Scales, ZeroPoints, GroupIndices, Addend };

/// Files have some of these tensors flat.
Expr asShape(Node &n, size_t input, const Sizes &shape, StringRef name) {
  return n.require(n[input].count() == shape.product(),
                   name + " has shape " + n[input].sizes().str() + ", but must have " + shape.str())
             ? n[input].reshape(shape)
             : n[input];
}

/// Packed ones fill whole bytes in each row.
Expr readZeroPoints(Node &n, int64_t rows, int64_t blocks, int64_t bits) {
  if (!n[ZeroPoints])
    return {};
  if (isFloat(n[ZeroPoints].dtype()))
    return asShape(n, ZeroPoints, {rows, blocks}, "zero_points");
  n.require(n[ZeroPoints].dtype() == DType::U8, "zero_points must be uint8 or floats");
  return unpackCodes(asShape(n, ZeroPoints, {rows, ceilDiv(blocks * bits, 8)}, "zero_points"), bits)
      .sliceAxis(1, 0, blocks);
}

Results expandMatMulNBits(Node &n) {
  int64_t depth = n.positive("K", 0), columns = n.positive("N", 0);
  int64_t bits = n.integer("bits", 4), block = n.positive("block_size", 0);
  if (!n.require(areCodeBits(bits), "bits must be 2, 4 or 8") ||
      !n.require(isBlockLength(block), "block_size must be a power of two from 16 to 16384") ||
      !n.require(isFloat(n[Factor].dtype()) && n[Factor].dtype() != DType::F64,
                 "A must be float32, float16 or bfloat16") ||
      !n.hasRank(Factor, 1, maxRank))
    return {};
  Sizes rows = n[Factor].sizes().dropBack();
  int64_t blocks = ceilDiv(depth, block);
  if (!n.hasShape(Factor, Sizes::join({rows, depth})) || !n.hasShape(Addend, columns))
    return {};
  Expr codes = asShape(n, PackedCodes, {columns, blocks, block * bits / 8}, "B");
  Expr scales = asShape(n, Scales, {columns, blocks}, "scales");
  Expr zeroPoints = readZeroPoints(n, columns, blocks, bits);
  Expr weights = n.b.create<DecodeOp>(codes, scales, zeroPoints, bits);

  Expr x = padRows(n[Factor].widened().reshape({rows.product(), depth}), blocks * block);
  // As in ONNX Runtime, zero points that are floats keep the product in floats.
  constexpr int64_t allowsIntegers = 4;
  if (n.integer("accuracy_level") == allowsIntegers && !(zeroPoints && isFloat(zeroPoints.dtype())))
    x = n.b.create<RoundBlocksOp>(x, block);
  Expr y = matmul(x, weights, /*transposeLhs=*/false, /*transposeRhs=*/true)
               .reshape(Sizes::join({rows, columns}));
  return (n[Addend] ? y + n[Addend].widened() : y).cast(n[Factor].dtype());
}

/// Picks codes, scales and zero points apart, so that only the picked rows are decoded.
Results expandGatherBlockQuantized(Node &n) {
  enum : uint8_t { Data, Picked, BlockScales, BlockZeroPoints };
  if (!n.hasRank(Data, 2, maxRank))
    return {};
  int64_t rank = n[Data].rank(), bits = n.integer("bits", 4), block = n.positive("block_size", 128);
  int64_t gathered = n.resolve(n.integer("gather_axis"), rank);
  int64_t quantized = n.resolve(n.integer("quantize_axis", 1), rank);
  const NarrowType *narrow = n.typeOf(Data).narrow;
  bool isPacked = !narrow;
  if (!n.require(narrow ? narrow->bits == 4 && !narrow->format : n[Data].dtype() == DType::U8,
                 "data must be uint8, int4 or uint4") ||
      !n.require(isPacked ? areCodeBits(bits) : bits == 4, "bits must be 4, or for uint8 2 or 8") ||
      !n.require(!isPacked || (gathered == 0 && quantized == rank - 1),
                 "uint8 data needs gather_axis 0, and the last axis as quantize_axis"))
    return {};
  bits = isPacked ? bits : 8;
  Sizes shape = n[Data].sizes();
  shape.back() *= 8 / bits;
  Sizes perBlock = shape;
  perBlock[quantized] = ceilDiv(shape[quantized], block);
  Sizes packedPerBlock = Sizes::join({perBlock.dropBack(), ceilDiv(perBlock.back() * bits, 8)});
  if (!n.hasShape(BlockScales, perBlock) || !n.hasShape(BlockZeroPoints, packedPerBlock))
    return {};

  Expr given = n.indices(Picked), size = given.filled(shape[gathered]);
  Expr at = select(given < 0, given + size, given).reshape(given.count());
  Expr steps = unpackCodes(take(n[Data], at, gathered), bits).cast(DType::F32);
  auto spread = [&](Expr x) {
    if (gathered == quantized)
      return take(x, at / static_cast<double>(block), gathered);
    Sizes sizes = steps.sizes(), blocks = sizes;
    blocks[quantized] = perBlock[quantized];
    blocks.insert(blocks.begin() + quantized + 1, block);
    Size length = std::exchange(sizes[quantized], perBlock[quantized] * block);
    return insertAxis(take(x, at, gathered), quantized + 1)
        .broadcast(blocks)
        .reshape(sizes)
        .sliceAxis(quantized, 0, length);
  };
  if (Expr zeroPoints = n[BlockZeroPoints])
    steps = steps - spread(unpackCodes(zeroPoints, bits).sliceAxis(rank - 1, 0, perBlock.back()))
                        .cast(DType::F32);
  else if (isPacked)
    steps = steps - static_cast<double>(middleCode(bits));
  Expr values = steps * spread(n[BlockScales]).cast(DType::F32);
  // An index that is out of range gives zeros.
  Expr isInRange = (at >= 0) & (at < at.filled(shape[gathered]));
  return select(isInRange.alongAxis(gathered, rank), values, 0)
      .cast(n[BlockScales].dtype())
      .reshape(
          Sizes::join({shape.takeFront(gathered), given.sizes(), shape.dropFront(gathered + 1)}));
}

} // namespace

void addBlockWeightOperators(OperatorTable &table) {
  table.add("com.microsoft.MatMulNBits", expandMatMulNBits);
  table.add("com.microsoft.GatherBlockQuantized", expandGatherBlockQuantized);
}

} // namespace ingot::onnx
