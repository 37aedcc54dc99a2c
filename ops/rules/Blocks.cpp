#include "ops/base/BulkLoops.h"
#include "ops/compose/BlockCodes.h"
#include "ops/compose/Idioms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace ingot {

static RankedTensorType tensorOf(Operation *op, const Sizes &sizes, DType dtype) {
  return makeTensorType(sizes, toType(dtype, op->getContext()));
}

//===--- decode ---===//

static int64_t blockLengthOf(Value codes, int64_t bits) {
  return sizesOf(codes)[2].constant() * 8 / bits;
}

int64_t DecodeOp::getBlockLength() { return blockLengthOf(getCodes(), getBitsAttr().getInt()); }

/// For an op with the operands of `ingot.decode`.
static RankedTensorType inferDecoded(Operation *op, int64_t bits) {
  Value bytes = op->getOperand(0);
  Sizes codes = sizesOf(bytes);
  DType scale = dtypeOf(op->getOperand(1));
  if (!areCodeBits(bits) || dtypeOf(bytes) != DType::U8 || codes.size() != 3 ||
      !codes.dropFront().isFixed() || !isBlockLength(blockLengthOf(bytes, bits)))
    return invalid(op, "cannot take {0} as blocks of codes of {1} bits",
                   formatType(bytes.getType()), bits);
  for (Value each : op->getOperands().drop_front())
    if (sizesOf(each) != codes.dropBack() || !isFloat(scale))
      return invalid(op, "needs a float scale and a zero point for each of {0} blocks, not {1}",
                     codes.dropBack().str(), formatType(each.getType()));
  return tensorOf(op, {codes[0], codes[1] * blockLengthOf(bytes, bits)},
                  std::max(scale, DType::F32));
}

RankedTensorType DecodeOp::inferType() { return inferDecoded(*this, getBitsAttr().getInt()); }

/// As [rows, blocks, length].
static Expr subtractZeroPoints(ExprBuilder &b, DecodeOp op) {
  DType type = dtypeOf(op.getType());
  int64_t bits = op.getBitsAttr().getInt();
  Expr codes = unpackCodes(b(op.getCodes()), bits).cast(type);
  return op.getZeroPoints() ? codes - insertAxis(b(op.getZeroPoints()).cast(type), 2)
                            : codes - static_cast<double>(middleCode(bits));
}

Expr DecodeOp::decompose(ExprBuilder &b) {
  Expr steps = subtractZeroPoints(b, *this);
  return (steps * insertAxis(b(getScales()).widened(), 2)).reshape(sizesOf(*this));
}

Gradients DecodeOp::buildGradients(ExprBuilder &b, Expr dy) {
  Expr steps = subtractZeroPoints(b, *this), scales = b(getScales());
  dy = dy.reshape(steps.sizes());
  Gradients all{Expr(), (dy * steps).sum(2).reshape(scales.sizes()).cast(scales.dtype())};
  if (Value zeroPoints = getZeroPoints(); zeroPoints && isFloat(dtypeOf(zeroPoints)))
    all.push_back(
        (-dy.sum(2).reshape(scales.sizes()) * scales.widened()).cast(dtypeOf(zeroPoints)));
  return all;
}

//===--- unpack_blocks ---===//

RankedTensorType UnpackBlocksOp::inferType() { return inferDecoded(*this, getBitsAttr().getInt()); }

Value UnpackBlocksOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  constexpr DType i32 = DType::I32, f32 = DType::F32;
  int64_t bits = getBitsAttr().getInt(), length = blockLengthOf(getCodes(), bits);
  Index position = linearize(at, sizesOf(getType()));
  // Neighbouring lanes then share one load.
  int64_t perLoad = 32 / bits;
  Value packed = b.readWord(getCodes(), i32, position / perLoad);
  if (!packed) {
    perLoad = 8 / bits;
    packed = b.convert(b.read(getCodes(), delinearize(position / perLoad, sizesOf(getCodes()))),
                       DType::U8, i32);
  }
  Value shift = b.convert(b.valueOf(at[1] % perLoad * bits), DType::I64, i32);
  Value code = arith::AndIOp::create(b, arith::ShRUIOp::create(b, packed, shift),
                                     b.integer(i32, (1 << bits) - 1));
  auto readBlock = [&](Value tensor) {
    return b.convert(b.read(tensor, {at[0], at[1] / length}), dtypeOf(tensor), f32);
  };
  Value zero = getZeroPoints() ? readBlock(getZeroPoints())
                               : b.real(f32, static_cast<double>(middleCode(bits)));
  Value steps = arith::SubFOp::create(b, b.convert(code, i32, f32), zero);
  return arith::MulFOp::create(b, steps, readBlock(getScales()));
}

Reads UnpackBlocksOp::getReads(unsigned) { return Reads::Repeatedly; }

//===--- round_blocks ---===//

static bool hasWholeBlocks(Operation *op, int64_t block) {
  Value input = op->getOperand(0);
  Sizes sizes = sizesOf(input);
  if (isBlockLength(block) && sizes.size() == 2 && sizes[1].isFixed() &&
      sizes[1].isMultipleOf(block) && llvm::is_contained({DType::F32, DType::F64}, dtypeOf(input)))
    return true;
  invalid(op, "cannot cut {0} into blocks of {1}", formatType(input.getType()), block);
  return false;
}

RankedTensorType RoundBlocksOp::inferType() {
  return hasWholeBlocks(*this, getBlockAttr().getInt()) ? getInput().getType() : nullptr;
}

Expr RoundBlocksOp::decompose(ExprBuilder &b) {
  Expr x = splitBlocks(b(getInput()), getBlockAttr().getInt());
  Expr largest = apply<AbsOp>(x).reduce(ReduceKind::Max, 2);
  Expr steps = x * select(largest > leastBlockMagnitude, 127 / largest, 0);
  // Adding this leaves no bit for a fraction.
  double shifter = x.dtype() == DType::F64 ? 0x1.8p52 : 0x1.8p23;
  return ((steps + shifter - shifter) * (largest / 127)).reshape(sizesOf(*this));
}

Gradients RoundBlocksOp::buildGradients(ExprBuilder &, Expr dy) { return {dy}; }

//===--- block_scales and encode ---===//

static bool holdsBlocks(Operation *op, int64_t bits) {
  Value values = op->getOperand(0);
  if (areCodeBits(bits) && rankOf(values) == 3 && sizesOf(values).isFixed() &&
      isBlockLength(shapeOf(values)[2]))
    return true;
  invalid(op, "cannot give {0} codes of {1} bits", formatType(values.getType()), bits);
  return false;
}

/// Calls `visit` with the number and the values of each block.
static void forEachBlock(const Tensor &values, function_ref<void(int64_t, ArrayRef<float>)> visit) {
  int64_t length = values.shape()[2];
  forRanges(values.size() / length, length, [&](int64_t begin, int64_t end) {
    std::vector<float> block(length);
    for (int64_t number = begin; number < end; ++number) {
      for (int64_t i = 0; i < length; ++i)
        block[i] = static_cast<float>(values.real(number * length + i));
      visit(number, block);
    }
  });
}

RankedTensorType BlockScalesOp::inferType() {
  return holdsBlocks(*this, getBitsAttr().getInt())
             ? tensorOf(*this, sizesOf(getValues()).dropBack(), DType::F32)
             : nullptr;
}

/// There is one more code below the middle than above it, so the extreme goes there.
Tensor BlockScalesOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor scales(getType());
  auto middle = static_cast<float>(middleCode(getBitsAttr().getInt()));
  forEachBlock(operands[0], [&](int64_t number, ArrayRef<float> block) {
    float extreme = 0;
    for (float value : block)
      extreme = std::abs(value) > std::abs(extreme) || std::isnan(value) ? value : extreme;
    scales.setReal(number, -extreme / middle);
  });
  return scales;
}

RankedTensorType EncodeOp::inferType() {
  if (!holdsBlocks(*this, getBitsAttr().getInt()))
    return {};
  Sizes sizes = sizesOf(getValues());
  if (sizesOf(getScales()) != sizes.dropBack())
    return invalid(*this, "needs a scale for each block");
  sizes[2] = sizes[2] * getBits() / 8;
  return tensorOf(*this, sizes, DType::U8);
}

Tensor EncodeOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor codes(getType());
  int64_t bits = getBitsAttr().getInt();
  auto middle = static_cast<float>(middleCode(bits));
  forEachBlock(operands[0], [&](int64_t number, ArrayRef<float> block) {
    auto scale = static_cast<float>(operands[1].real(number));
    int64_t bit = number * std::ssize(block) * bits;
    for (float value : block) {
      float steps = std::nearbyint(value / scale);
      auto code = static_cast<unsigned>(
          middle + (std::isnan(steps) ? 0 : std::clamp(steps, -middle, middle - 1)));
      reinterpret_cast<uint8_t *>(codes.data())[bit / 8] |= code << (bit % 8);
      bit += bits;
    }
  });
  return codes;
}

//===--- quantize_rows and block_matmul ---===//

RankedTensorType QuantizeRowsOp::inferType() {
  int64_t block = getBlockAttr().getInt();
  if (!areCodeBits(getBitsAttr().getInt()) || dtypeOf(getInput()) != DType::F32)
    return invalid(*this, "needs f32, and 2, 4 or 8 bits");
  if (!hasWholeBlocks(*this, block))
    return {};
  Sizes sizes = sizesOf(getInput());
  return tensorOf(*this, {sizes[0], sizes[1] / block, block + trailerBytes}, DType::U8);
}

int64_t BlockMatmulOp::getBlockLength() {
  return shapeOf(getCodes())[2] * wordBytes * 8 / getBitsAttr().getInt();
}

RankedTensorType BlockMatmulOp::inferType() {
  Sizes lhs = sizesOf(getLhs()), codes = sizesOf(getCodes()), result = sizesOf(*this);
  auto fits = [&] {
    Sizes perBlock{codes[0], codes[1], codes[3]};
    Sizes rows = dtypeOf(getLhs()) == DType::F32
                     ? Sizes{result[0], codes[1] * getBlockLength()}
                     : Sizes{result[0], codes[1], getBlockLength() + QuantizeRowsOp::trailerBytes};
    return lhs == rows && codes[4] == wordBytes && ceilDiv(result[1], codes[3]) == codes[0] &&
           llvm::all_of(getOperands().drop_front(2),
                        [&](Value each) { return sizesOf(each) == perBlock; });
  };
  if (!areCodeBits(getBitsAttr().getInt()) || codes.size() != 5 || !codes.isFixed() ||
      result.size() != 2 || !fits())
    return invalid(*this, "cannot get {0} from {1} and the panels {2}", result.str(), lhs.str(),
                   codes.str());
  return tensorOf(*this, result, DType::F32);
}

} // namespace ingot
